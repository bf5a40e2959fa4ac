import pytest
from pydantic import ValidationError

from app.config.builtin_types import BUILTIN_CONFIGS
from app.config.loading import load_config
from tests.support.toolsets import write_config


@pytest.mark.parametrize("name", BUILTIN_CONFIGS)
def test_a_toolset_that_is_off_needs_no_other_key(name):
    assert not BUILTIN_CONFIGS[name](enabled=False).enabled


def test_a_disabled_toolset_of_ones_own_may_have_a_name_that_became_built_in(tmp_path):
    path = write_config(tmp_path, toolsets={"opensearch": {"enabled": False, "config": {"hosts": ["a"]}}})
    assert not load_config(path).toolsets["opensearch"].enabled


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("prometheus", {}, "`url` is required"),
        ("prometheus", {"url": "http://me:hunter2@127.0.0.1"}, "not in the URL"),
        ("loki", {"url": "http://127.0.0.1", "password": "hunter2"}, "needs `username`"),
        ("loki", {"url": "http://127.0.0.1", "token": "hunter2", "username": "me"}, "not both"),
        ("loki", {"url": "http://127.0.0.1", "token": "hunter2\nX-Other: 1"}, "line break"),
        ("postgres", {"url": "mysql://me:hunter2@127.0.0.1"}, "must start with postgres"),
        ("postgres", {"url": "postgres://me:hunter2@[::1/shop"}, "not a valid URL"),
        ("postgres", {"url": "postgres://db", "write_url": "postgres://me:hunter2/x@db"}, "percent-encode"),
        ("postgres", {"url": "postgres://db", "writes": ["cancel"]}, "needs `write_url`"),
        ("postgres", {"url": "postgres://db", "write_timeout_seconds": 60}, "less than `timeout_seconds`"),
        ("opensearch", {"url": "http://127.0.0.1"}, "`indices` is required"),
        ("opensearch", {"url": "http://127.0.0.1", "indices": ["logs/_close"]}, "the name of one index"),
        ("web", {"enabled": True}, "`allowed_hosts` is required"),
        ("web", {"allowed_hosts": ["https://example.com"]}, "with no scheme"),
        ("web", {"allowed_hosts": ["*"]}, "give a host"),
    ],
)
def test_a_bad_config_names_the_cause_but_no_secret(name, keys, cause):
    with pytest.raises(ValidationError, match=cause) as refused:
        BUILTIN_CONFIGS[name](**keys)
    assert "hunter2" not in str(refused.value)
