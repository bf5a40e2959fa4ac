from app.runners.messages import Offer
from app.runners.naming import name_toolsets


def offer(*names):
    schema = {"properties": {"instance": {"type": "string"}}, "required": ["instance"]}
    common = {"description": "", "input_schema": schema, "effect": "read", "timeout_seconds": 1, "fingerprint": "f"}
    return Offer.model_validate(
        {"toolsets": [{"name": "metrics", "tools": [{"name": name, **common} for name in names]}]}
    )


def test_every_tool_of_an_instance_names_it_and_keeps_an_argument_of_that_name():
    first, _ = name_toolsets({"eu": offer("look", "only_here"), "us": offer("look")}, taken=())
    assert [tool.input_schema["required"] for tool in first.tools] == [["instance", "tool_instance"]] * 2
    given = {"instance": "eu.metrics", "tool_instance": "web:9100"}
    assert first.for_runner(given) == {"instance": "web:9100"}
    assert first.for_service(first.for_runner(given)) == given
