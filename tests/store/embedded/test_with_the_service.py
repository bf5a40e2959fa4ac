import signal

from app.store.embedded.cluster import Cluster
from tests.support.service import EMBEDDED


def test_turns_survive_a_kill_and_ctrl_c_drains_before_postgres_stops(launch, provider, target):
    service = launch(EMBEDDED)
    probe = target.probe(hold=True)
    pause = service.api.pause(provider.script(probe.call("write"), "Fixed.").ask)
    service.kill()

    service.start()
    assert service.api.post_decision(pause, background=True).status_code == 202
    probe.wait_until_called()
    service.signal_group(signal.SIGINT)
    probe.release()
    assert service.process.wait(90) == 130
    assert not Cluster(service.home / "data/postgres").is_running()

    service.start()
    assert service.api.wait_for(pause["turn_id"], "completed")["analysis"] == "Fixed."
    assert service.api.statuses(pause["turn_id"]) == ["succeeded"]
    assert probe.count == 1
