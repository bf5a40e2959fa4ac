from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from app.config.loading import load_config
from app.domain.errors import StartupError
from tests.support.toolsets import bench, write_config

COMMANDS = """
queues:
  name: queues
  expose_remotely: true
  installation: Install it.
  prerequisites: A broker that can be reached
  tools:
    - name: depth
      description: Counts messages.
      additionalInstructions: Over 100 is a backlog.
      additional_instructions: jq .depth
      command: echo {{ queue }}{% if state %} {{ state }}{% endif %}
      parameters:
        - {name: queue, description: Its name}
        - {name: state, default: "", enum: [ready, unacked]}
    - name: listeners
      command: echo {{ port }}
      args: [{name: port, type: [integer, 'null']}]
"""
BUILT_IN = """
kubernetes/core: {enabled: true}
kubernetes/logs: {enabled: true}
core_investigation: {enabled: true}
datadog/logs: {enabled: false}
orders-mysql: {type: database, enabled: false}
prometheus/metrics:
  subtype: prometheus
  config:
    additional_headers: {Authorization: "Bearer {{ env.METRICS }}"}
    query_timeout_seconds_default: 20
    instances: [{name: eu, prometheus_url: "http://eu:9090", verify_ssl: false}, {name: us, prometheus_url: "https://us"}]
grafana/loki: {config: {url: "https://grafana/", api_key: a-loki-key, grafana_datasource_uid: abc, verify_ssl: true}}
bash: {enabled: true, config: {allow: [helm list], deny: []}}
internet: {config: {allowed_hosts: [docs.example]}}
shop/db: {type: database, config: {connection_url: "postgresql+pg8000://db/shop", read_only: true, max_rows: 50}}
pager: {type: mcp, config: {url: "http://pager/mcp", extra_headers: {A: b}, health_check_tool: me, headers: null}}
"""


async def test_every_spelling_of_a_command_tool_loads_and_runs(tmp_path):
    async with bench(tmp_path, toolsets=yaml.safe_load(COMMANDS)) as tools:
        depth = tools.tools["depth"]
        assert (depth.description, depth.input_schema["required"]) == (
            "Counts messages.\nOver 100 is a backlog.",
            ["queue"],
        )
        assert (await tools.call("depth", queue="a")).text == "a\n"
        assert tools.tools["listeners"].input_schema["properties"] == {"port": {"type": "integer"}}
        assert [notice.split(": ")[1] for notice in tools.config.notices] == [
            "toolsets.queues.prerequisites",
            "toolsets.queues.tools[0].additional_instructions",
        ]


def test_built_in_toolsets_map_onto_ours_and_gain_no_write(tmp_path, monkeypatch):
    monkeypatch.setenv("METRICS", "a-metrics-key")
    config = load_config(write_config(tmp_path, toolsets=yaml.safe_load(BUILT_IN)))
    ours = {name: toolset for name, toolset in config.toolsets.items() if toolset.enabled}
    assert ours.keys() == {"kubernetes", "prometheus-eu", "prometheus-us", "loki", "shell", "web", "shop-db"}
    assert ours["kubernetes"].read_only and not ours["shop-db"].write_url and not ours["shell"].readable_paths
    assert ours["prometheus-us"].headers["Authorization"].get_secret_value() == "Bearer a-metrics-key"
    assert str(ours["loki"].url) == "https://grafana/api/datasources/proxy/uid/abc"
    assert ours["web"].allowed_hosts == ("docs.example", "*.docs.example")
    assert (ours["shop-db"].url.get_secret_value(), ours["shop-db"].max_rows) == ("postgresql://db/shop", 50)
    assert config.mcp_servers["pager"].config.headers == {"A": "b"}
    assert {"a-metrics-key", "a-loki-key"} <= config.secrets and len(config.notices) == 3


@pytest.mark.parametrize(
    ("toolsets", "advice"),
    [
        ("prometheus/metrics: {enabled: true}", r"prometheus_url: is required"),
        ("prometheus/metrics: {config: {prometheus_url: 'https://p', verify_ssl: false}}", r"verify_ssl: .*`ca_file`"),
        ("prometheus/metrics: {config: {prometheus_url: 'http://p', additional_labels: {a: b}}}", "no counterpart"),
        ("{kubernetes/core: {}, kubernetes/logs: {enabled: false}}", "`deny` rule"),
        ("{kubernetes/core: {}, kubernetes: {namespaces: [shop]}}", "keep one"),
        ("bash: {config: {deny: [kubectl get secret]}}", r"bash\.config\.deny: .*`deny` rule"),
        ("bash: {approval_required_tools: ['*']}", "`ask` rule"),
        ("internet: {enabled: true}", "allowed_hosts: is required"),
        ("helm/core: {enabled: true}", "`include`"),
        ("datadog/logs: {enabled: true, config: {api_key: hunter2}}", "MCP server"),
        ("db: {type: database, config: {connection_url: 'mysql://a:hunter2@db/shop'}}", "MCP server"),
        ("db: {type: database, config: {connection_url: 'postgresql://db/shop', read_only: false}}", "`write_url`"),
        ("wiki: {type: http, config: {endpoints: []}}", "`openapi`"),
        ("s: {type: mcp, config: {url: 'http://s', extra_headers: {A: '{{ request_context.a }}'}}}", "never passed on"),
        ("a: {tools: [{name: a, command: 'echo {{ request_context.headers.a }}'}]}", "never passed on"),
    ],
)
def test_a_setting_with_no_counterpart_is_refused_with_advice(tmp_path, toolsets, advice):
    with pytest.raises(StartupError, match=advice) as refusal:
        load_config(write_config(tmp_path, toolsets=yaml.safe_load(toolsets)))
    assert "hunter2" not in str(refusal.value)


def test_its_own_config_file_is_told_where_each_key_goes(tmp_path):
    with pytest.raises(StartupError, match=r"(?s)custom_toolsets: .*`include`.*max_steps: .*`limits`"):
        load_config(write_config(tmp_path, custom_toolsets=["a.yaml"], max_steps=10))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@given(st.data(), st.sampled_from([None, 5, True, "", "text", [], [1], [{}], [[]], {}, {1: 2}, {"name": []}]))
def test_an_odd_value_anywhere_loads_or_is_refused(tmp_path_factory, data, odd):
    toolsets = yaml.safe_load(COMMANDS + BUILT_IN.replace("{{ env.METRICS }}", "a"))
    holder, key = data.draw(st.sampled_from(list(places(toolsets))))
    holder[key] = odd
    with suppress(StartupError):
        assert load_config(write_config(tmp_path_factory.getbasetemp(), toolsets=toolsets)).models
