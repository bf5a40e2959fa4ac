"""During a rollout, one replica's config has what another's lacks."""

from tests.faults.scenes import NEVER
from tests.support.receiver import running_receiver
from tests.support.waiting import eventually


def test_what_the_old_replica_cannot_do_is_left_for_the_new_one(launch, provider, target):
    with running_receiver() as receiver:
        old = launch(worker=NEVER)
        toolset = target.toolset()
        toolset["tools"].append(target.tool("new_write", "write"))
        added = {
            "models": {**old.config["models"], "new": provider.model()},
            "toolsets": {"target": toolset},
            "webhooks": [
                {
                    "name": "chat",
                    "url": f"{receiver.url}/in",
                    "secret": "whsec_" + "c2lnbmluZyBzZWNyZXQg" * 2,
                    "events": ["ai_answer_end"],
                }
            ],
        }
        new = launch(old.database, worker=NEVER, **added)
        probes = [target.probe() for _ in range(6)]

        for probe in probes:
            pause = new.api.pause(provider.script(probe.call("new_write")).ask, model="new")
            # The old replica takes the decision, and so hears of the job first.
            old.api.decide(pause).last("ai_answer_end")

        assert [probe.count for probe in probes] == [1] * 6
        eventually(lambda: len(receiver.posts["/in"]) == 6)
        assert "Dropped" not in old.log
