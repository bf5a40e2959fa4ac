import json

from app.llm.transports.references import tame_references


def doubling(levels):
    def pair(name):
        return {"type": "object", "properties": {side: {"$ref": f"#/$defs/{name}"} for side in "ab"}}

    return pair("d0") | {"$defs": {f"d{n}": pair(f"d{n + 1}") for n in range(levels)} | {f"d{levels}": {}}}


def test_only_the_schemas_whose_references_multiply_lose_them():
    tree = {"$ref": "#/$defs/node", "$defs": {"node": {"items": {"$ref": "#/$defs/node"}}}}
    schemas = [doubling(40), doubling(3), tree, {"properties": {"$ref": {"type": "string"}}}]
    payload = {
        "tools": [{"function": {"parameters": json.loads(json.dumps(schema))}} for schema in schemas],
        "response_format": {"json_schema": {"schema": doubling(40)}},
    }
    tame_references(payload)
    tamed, *others = (tool["function"]["parameters"] for tool in payload["tools"])
    assert others == schemas[1:]
    assert tamed["properties"]["a"] == {"description": "It must fit #/$defs/d0."}
    assert "$ref" not in json.dumps([tamed, payload["response_format"]])


def test_the_schemas_of_a_request_share_a_limit():
    payload = {"tools": [{"function": {"parameters": doubling(4)}} for _ in range(100)]}
    tame_references(payload)
    first, *_, last = payload["tools"]
    assert ("$ref" in json.dumps(first), "$ref" in json.dumps(last)) == (True, False)
