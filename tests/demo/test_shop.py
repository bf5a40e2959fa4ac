import pytest

from app.demo.shop import running_shop
from tests.support.api import Api


@pytest.fixture
def shop():
    with running_shop() as running, Api(running.url) as client:
        yield client


def checkout(shop):
    return shop.post("/checkout", params={"product": "mug", "currency": "eur"}).status_code


def test_checkout_fails_on_the_bad_release_until_it_is_rolled_back(shop):
    assert checkout(shop) == 500
    metrics = shop.fetch("/admin/metrics")
    assert metrics["current"]["error_percent"] > 50
    assert metrics["earlier"][0]["error_percent"] == 0
    assert "KeyError('eur') in total_in_local_currency" in shop.get("/admin/logs", params={"level": "error"}).text
    assert 'shop_release_info{version="2.4.0"} 1.0' in shop.get("/metrics").text

    assert shop.post("/admin/rollback", json={"version": "2.4.0"}).status_code == 409
    assert shop.post("/admin/rollback", json={"version": "9"}).status_code == 400
    assert shop.post("/admin/rollback", json=[]).status_code == 400
    assert "+release 2.3.1" in shop.get("/admin/rollback", params={"version": "2.3.1"}).text
    assert shop.get("/admin/rollback", params={"version": "2.4.0"}).status_code == 409
    assert checkout(shop) == 500

    assert shop.post("/admin/rollback", json={"version": "2.3.1"}).json() == {"replaced": "2.4.0", "running": "2.3.1"}
    assert checkout(shop) == 200
    current = shop.fetch("/admin/metrics")["current"]
    assert current["checkouts"] >= 20
    assert current["error_percent"] == 0
    assert [release["running"] for release in shop.fetch("/admin/releases")] == [True, False, False]
