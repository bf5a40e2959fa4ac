import pytest

from app.config.loading import load_config
from app.domain.errors import StartupError
from tests.support.api import verdicts
from tests.support.provider import Call
from tests.support.toolsets import bench, write_config


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: tmp_path_factory.mktemp(name) for name in ("staging", "production", "frozen")}


@pytest.fixture(scope="module")
def api(launch_for_module, folders):
    toolsets = {name: {"type": "shell", "working_directory": str(folder)} for name, folder in folders.items()}
    toolsets["staging"]["tags"] = ["test"]
    rules = [{"action": "allow", "tags": ["test"]}, {"action": "deny", "tools": ["frozen/*"]}]
    return launch_for_module(toolsets=toolsets, policy={"rules": rules}).api


def touch(name, **instance):
    return Call("shell", {**instance, "command": f"touch {name}"})


def test_the_tool_is_offered_once_with_the_instances_that_may_be_used(api, provider):
    script = provider.script("Nothing to do.")
    api.ask(script.ask)
    (shell,) = [tool["function"] for tool in script.requests[0]["tools"] if tool["function"]["name"] == "shell"]
    assert shell["parameters"]["properties"]["instance"]["enum"] == ["staging", "production"]
    assert "instance" in shell["parameters"]["required"]
    assert "# Tools: staging, production\n" in script.requests[0]["messages"][0]["content"]
    (listed,) = [tool for tool in api.fetch("/v1/tools")["items"] if tool["name"] == "shell"]
    assert listed["instances"] == ["staging", "production"]


def test_rules_see_the_instance_and_its_tags(api, provider, folders):
    script = provider.script([*(touch("ruled", instance=name) for name in folders), touch("ruled")])
    pause = api.pause(script.ask)
    assert [call["description"] for call in pause["pending_approvals"]] == ["[production] touch ruled"]
    api.decide(pause, approved=False)
    assert [(attempt["toolset"], attempt["error_code"]) for attempt in api.attempts(pause["turn_id"])] == [
        ("staging", None),
        ("production", "denied"),
        ("frozen", "tool_not_allowed"),
        (None, "invalid_arguments"),
    ]
    assert "one of staging, production" in script.results()[3]
    assert [(folder / "ruled").exists() for folder in folders.values()] == [True, False, False]


def test_an_edit_can_move_a_call_to_another_instance_but_not_to_a_denied_one(api, provider, folders):
    pause = api.pause(provider.script(touch("moved", instance="production")).ask)

    def move(instance):
        arguments = touch("moved", instance=instance).arguments
        return api.post_decision(pause, tool_decisions=verdicts(pause, arguments=arguments))

    assert move("frozen").status_code == 422
    assert move("staging").json()["status"] == "completed"
    assert api.attempts(pause["turn_id"])[0]["toolset"] == "staging"
    assert [(folder / "moved").exists() for folder in folders.values()] == [True, False, False]


async def test_the_only_instance_of_its_type_takes_no_argument(tmp_path):
    async with bench(
        tmp_path, toolsets={"host": {"type": "shell"}, "off": {"type": "shell", "enabled": False}}
    ) as tools:
        assert tools.tools["shell"].toolset == "host"
        assert list(tools.tools["shell"].input_schema["properties"]) == ["command"]


@pytest.mark.parametrize(
    ("toolsets", "cause"),
    [
        ({"staging": {"type": "kubernets"}}, "staging.type must be one of shell, kubernetes"),
        ({"staging": {"type": ["shell"]}}, "staging.type must be one of"),
        ({"eu/staging": {"type": "shell"}}, "rules match this name"),
        ({"staging": {"type": "shell", "context": "x"}}, "toolsets.staging.context: unknown key"),
    ],
)
def test_a_mistaken_instance_is_refused(tmp_path, toolsets, cause):
    with pytest.raises(StartupError, match=cause):
        load_config(write_config(tmp_path, toolsets=toolsets))
