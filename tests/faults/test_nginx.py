from tests.faults.proxies import nginx
from tests.faults.scenes import ANSWER, assert_serves_a_turn, hold_stream
from tests.support.api import Api, Events

KEY = "oncall-key-0123456789abcdef"


def test_stock_nginx_streams_at_once_and_a_client_gets_past_a_lost_replica(launch, postgres, provider, target):
    database, auth = postgres.new_database(), {"keys": [{"name": "oncall", "key": KEY, "roles": ["admin"]}]}
    one, two = (launch(database, auth=auth, flags=["--role", role], wait=False) for role in ("api", "all"))

    with nginx(one.wait_until_ready(), two.wait_until_ready()) as url, Api(url, KEY) as api:
        assert_serves_a_turn(api, api, provider, target)
        # This returns only if nginx passes on a delta while the stream is still open.
        held = hold_stream(api, provider)
        path = f"/v1/turns/{held.turn_id}/events"
        with api.live("GET", path) as events:
            seen = Events([next(events), next(events)])

        one.kill()
        held.gate.set()

        rests = [api.sse("GET", path, headers={"Last-Event-ID": str(seen[-1].id)}) for _ in range(2)]
        assert [Events(seen + rest).text for rest in rests] == [ANSWER] * 2
        assert api.get(path, headers={"Last-Event-ID": str(rests[0][-1].id)}).status_code == 204
