import pytest

from app.client import Inquest
from tests.support.bad_network import bad_network


@pytest.fixture(autouse=True)
def _no_server_of_the_developer(monkeypatch):
    monkeypatch.delenv("INQUEST_URL", raising=False)
    monkeypatch.delenv("INQUEST_API_KEY", raising=False)


@pytest.fixture
def network(service):
    with bad_network(service) as relay:
        yield relay


@pytest.fixture
async def inquest(network):
    async with Inquest(network.url) as client:
        yield client
