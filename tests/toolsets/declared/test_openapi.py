"""Tools from OpenAPI descriptions, good and bad."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from app.config.openapi import OpenApiConfig
from app.config.toolsets import ToolsetConfig
from app.config.watching import ConfigSource
from app.demo.loopback import free_port
from app.domain.errors import StartupError
from app.domain.json_schemas import compile_schema
from app.toolsets.declared.openapi.choosing import chosen_tools
from app.toolsets.declared.openapi.document import Document
from tests.support.target import running_target
from tests.support.toolsets import bench, write_config

NOWHERE = "http://127.0.0.1:9"
STRING, LIST = {"type": "string"}, {"type": "array", "items": {"type": "integer"}}


def described(paths, **schemas):
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def parameter(name, place="query", schema=STRING, **keys):
    return {"name": name, "in": place, "schema": schema, **keys}


def get(*parameters, name="op"):
    return {"get": {"operationId": name, "parameters": list(parameters)}}


def post(schema, media_type="application/json", name="op"):
    return {"post": {"operationId": name, "requestBody": {"content": {media_type: {"schema": schema}}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def api(description=None, url=NOWHERE, operations=("*",), toolset=None, **keys):
    keys |= {"inline": description} if description else {}
    return {
        "toolsets": {"a": {"openapi": {"base_url": url, "operations": list(operations), **keys}, **(toolset or {})}}
    }


@pytest.mark.parametrize(
    ("written", "arguments", "sent"),
    [
        (parameter("id", schema=LIST), {"id": [1, 2]}, "?id=1&id=2"),
        (parameter("id", schema=LIST, explode=False), {"id": [1, 2]}, "?id=1%2C2"),
        (parameter("id", schema=LIST, explode=False), {}, ""),
        (parameter("id", schema=LIST, explode=False), {"id": []}, ""),
        (parameter("id", schema=LIST, style="pipeDelimited"), {"id": [1, 2]}, "?id=1%7C2"),
        (
            parameter("p", schema={"type": "object", "properties": {"n": {}}}, style="deepObject"),
            {"p_n": 1},
            "?p%5Bn%5D=1",
        ),
        ({"name": "q", "in": "query", "content": {"application/json": {}}}, {"q": [1]}, "?q=%5B1%5D"),
        (parameter("from"), {"from_": "a&b"}, "?from=a%26b"),
        (parameter("env"), {"env": "prod"}, "?env=prod"),
        (parameter("_inquest_env"), {"inquest_env": "x"}, "?_inquest_env=x"),
        (parameter("$.2"), {"query_2": "x"}, "?%24.2=x"),
    ],
)
async def test_a_parameter_is_sent_in_its_own_name_and_style(tmp_path, written, arguments, sent):
    async with bench(tmp_path, **api(described({"/x": get(written)}))) as tools:
        assert (await tools.preview("a__op", **arguments)).description == f"GET {NOWHERE}/x{sent}"


async def test_swagger_joins_lists_by_default_and_has_its_body_among_the_parameters(tmp_path):
    lists = [{"name": "a", "in": "query", **LIST}, {"name": "b", "in": "query", "collectionFormat": "multi", **LIST}]
    body = {"name": "pet", "in": "body", "required": True, "schema": {"$ref": "#/definitions/a~1b"}}
    swagger = {"swagger": 2.0, "paths": {"/x": {"put": {"parameters": [*lists, body]}}}, "definitions": {"a/b": LIST}}
    async with bench(tmp_path, **api(swagger)) as tools:
        preview = await tools.preview("a__put_x", a=[1, 2], b=[3, 4], body=[5])
        assert preview.description == f"PUT {NOWHERE}/x?a=1%2C2&b=3&b=4 [5]"
        assert tools.tools["a__put_x"].input_schema["required"] == ["body"]


async def test_a_call_has_the_operators_address_and_credentials_and_what_is_fixed(tmp_path, target, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "token-5b0e7c19")
    shared = [parameter("id", "path"), parameter("id"), parameter("api_key"), parameter("X-As-User", "header")]
    shared += [parameter(name, "header", required=True) for name in ("Authorization", "X-Zone")]
    item = {"parameters": shared, **post({"type": "object"}, "application/merge-patch+json")}
    description = described({"/{team}/pets/{id}": item}) | {"servers": [{"url": NOWHERE}]}
    sections = api(
        description,
        f"{target.url}/v1/",
        ["POST /*", {"match": "op", "name": "edit", "fixed": {"team": "shop"}}],
        headers={"authorization": "Bearer {{ env.API_TOKEN }}"},
        query={"api_key": "{{ env.API_TOKEN }}"},
    )
    arguments = {"id": "a/b", "body": {"n": 1}, "query_id": "2", "X_Zone": "eu"}
    async with bench(tmp_path, **sections) as tools:
        assert tools.tools["edit"].input_schema["properties"].keys() == arguments.keys()
        assert "5b0e7c19" not in (await tools.preview("edit", **arguments)).description
        await tools.call("edit", **arguments)
    seen = target.requests[-1]
    assert (seen.path, seen.arguments["n"]) == ("/v1/shop/pets/a%2Fb?id=2&api_key=token-5b0e7c19", 1)
    headers = [seen.headers[name] for name in ("Authorization", "X-Zone", "Content-Type")]
    assert headers == ["Bearer token-5b0e7c19", "eu", "application/merge-patch+json"]


@pytest.mark.parametrize(
    ("effect", "operations", "expected"),
    [
        (None, ["*"], ["read", "write"]),
        ("read", ["*"], ["read", "write"]),
        ("write", ["*"], ["write", "write"]),
        (None, ["*", {"match": "look", "effect": "write"}, {"match": "search", "effect": "read"}], ["write", "read"]),
    ],
)
async def test_only_a_get_reads_unless_the_operation_is_said_to(tmp_path, effect, operations, expected):
    description = described({"/x": get(name="look") | post({}, name="search")})
    async with bench(tmp_path, **api(description, operations=operations, toolset={"effect": effect})) as tools:
        assert [tool.effect for tool in tools.tools.values()] == expected


async def test_an_approval_is_bound_to_its_operation_and_to_no_other(tmp_path):
    async def fingerprint(paths):
        async with bench(tmp_path, **api(described(paths))) as tools:
            return tools.tools["a__op"].fingerprint

    first = await fingerprint({"/x": post(STRING)})
    assert await fingerprint({"/new": get(name="new"), "/x": post(STRING)}) == first
    for changed in ({"/y": post(STRING)}, {"/x": post(LIST)}, {"/x": {"delete": post(STRING)["post"]}}):
        assert await fingerprint(changed) != first


async def test_the_descriptions_text_is_never_a_template(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "CLASSIFIED")
    paths = {"/{{ env.PRIVATE }}/{% x": {"get": {"operationId": "op", "summary": "{{ env.PRIVATE }}"}}}
    async with bench(tmp_path, **api(described(paths))) as tools:
        assert tools.tools["a__op"].description.startswith("{{ env.PRIVATE }}")
        assert (await tools.preview("a__op", env_PRIVATE="v")).description == f"GET {NOWHERE}/%7Bv%7D/%7B%25%20x"


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ({".example.com/x": get()}, "does not start with `/`"),
        ({"/%2e%2e/admin": get()}, "`..`"),
        ({"/x": post({}, "multipart/form-data")}, "only JSON can be sent"),
        ({"/x": get({"$ref": "other.yaml#/p"})}, "outside the description"),
        ({"/x": get({"$ref": "#/none"})}, "does not exist"),
        ({"/x": get({"$ref": "#/paths/~1x/get/parameters/0"})}, "in a circle"),
        ({"/x": get("id")}, "not a mapping"),
        ({"/x": get(parameter("session", "cookie", required=True))}, "in a cookie"),
        ({"/x": get(parameter("a b", "header", required=True))}, "not a valid header name"),
        ({"/x": get(), "/y": get()}, "would also be named a__op"),
    ],
)
async def test_a_bad_operation_is_left_out_with_its_cause(tmp_path, caplog, paths, cause):
    description = described({**paths, "/good": get(name="good")})
    async with bench(tmp_path, **api(description, operations=["*", "typo"])) as tools:
        assert list(tools.tools) == ["a__good"]
    assert cause in caplog.text and "no operation matches typo" in caplog.text


async def test_an_operation_that_cannot_be_confined_by_fixed_is_left_out(tmp_path):
    description = described({"/{owner}": get(name="mine"), "/all": get(name="all")})
    async with bench(tmp_path, **api(description, operations=[{"match": "*", "fixed": {"owner": "o"}}])) as tools:
        assert list(tools.tools) == ["a__mine"]


async def test_a_schema_that_holds_itself_or_doubles_stays_small_and_admits_what_it_did(tmp_path):
    properties = {"id": {"readOnly": True}, "name": {**STRING, "nullable": True}, "kids": {"items": ref("Node")}}
    schemas = {"Node": {"type": "object", "properties": properties, "required": ["id", "name"]}, "D60": STRING}
    schemas |= {f"D{n}": {"type": "object", "properties": dict.fromkeys("ab", ref(f"D{n + 1}"))} for n in range(60)}
    paths = {"/tree": post(ref("Node"), name="tree"), "/bomb": post(ref("D0"), name="bomb")}
    async with bench(tmp_path, **api(described(paths, **schemas))) as tools:
        tree, bomb = (tool.input_schema for tool in tools.tools.values())
    assert compile_schema(tree).is_valid({"body": {"name": None, "kids": [{"name": "a", "kids": []}]}})
    assert not compile_schema(tree).is_valid({"body": {"kids": []}})
    assert len(json.dumps(bomb)) < 15_000 and not compile_schema(bomb).is_valid({"body": {"b": {"b": 1}}})


async def test_a_description_that_takes_too_long_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr("app.toolsets.declared.openapi.document._CPU_SECONDS", -1)
    with pytest.raises(StartupError, match="seconds to read"):
        async with bench(tmp_path, **api(described({"/x": get()}))):
            pass


KEYS = "$ref type in name required schema content properties items enum oneOf default style explode minimum nullable"
WORDS = st.sampled_from(
    ["query", "path", "header", "body", "array", "object", "#/paths", "application/json", "{{", "\ud800"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()) | WORDS, inner, max_size=5)
    ),
    max_leaves=12,
)


@settings(max_examples=150)
@given(JUNK, JUNK, st.sampled_from(["openapi", "swagger"]))
def test_no_operation_however_malformed_takes_down_another(junk, more, version):
    written = parameter("p", schema=junk) | (more if isinstance(more, dict) else {})
    paths = {"/a": get(written, name="a"), "/b": post(junk, name="b"), "/c": {"put": junk, "parameters": more}}
    paths |= {"/d": {"post": {"requestBody": more}}, "/e": junk, "/good": get(name="good")}
    config = OpenApiConfig(inline={}, base_url=NOWHERE, operations=["*"])
    chosen = chosen_tools(
        "a", Document({version: "3" if version == "openapi" else "2", "paths": paths}), config, ToolsetConfig()
    )
    assert chosen.tools[-1].name == "a__good"


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff\r\n" + json.dumps(described({"/x": get()}), indent="\t")).encode(),
        yaml.safe_dump(described({"/x": get()})).replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["json", "yaml"],
)
async def test_a_file_is_read_and_watched(tmp_path, content):
    (tmp_path / "api").write_bytes(content)
    async with bench(tmp_path, **api(path="api")) as tools:
        assert list(tools.tools) == ["a__op"]
    source = ConfigSource(write_config(tmp_path, **api(path="api")))
    source.read()
    assert not source.has_changed()
    (tmp_path / "api").write_text("{}")
    assert [source.has_changed(), source.has_changed()] == [False, True]


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        (None, {}, "cannot be read"),
        ("{", {}, "cannot be parsed"),
        ("<html>", {}, "has no `paths`"),
        ("paths: {}", {}, "neither `openapi: 3.x`"),
        ("#" * 3_000_000, {}, "over 2 MiB"),
        (json.dumps(described({"/x": get()})), {"operations": ["typo"]}, "no operation matches typo"),
        (json.dumps(described({f"/{n}": {"get": {}} for n in range(129)})), {}, "chooses 129 operations"),
        (None, {"inline": {}}, "exactly one of"),
        (None, {"headers": {"X-User": "{{ user }}"}}, "can read only `env` and `config`"),
        (None, {"url": "{{ env.NO_SUCH_VARIABLE }}"}, "openapi.base_url: the environment variable NO_SUCH_VARIABLE"),
    ],
    ids=range(10),
)
async def test_a_bad_file_or_key_is_a_bad_config(tmp_path, content, keys, cause):
    if content:
        (tmp_path / "api").write_text(content)
    with pytest.raises(StartupError, match=cause):
        async with bench(tmp_path, **api(path="api", **keys)):
            pass


async def test_a_url_gets_the_credentials_only_on_the_apis_origin_and_may_fail(tmp_path, target):
    async def opened(url):
        sections = api(url=target.url, headers={"X-Key": "k-5b0e7c19"})
        sections["toolsets"]["a"]["openapi"]["url"] = url
        async with bench(tmp_path, **sections) as tools:
            return list(tools.tools) or tools.toolsets["a"].unavailable

    with running_target() as other:
        for server, key in ((target, "k-5b0e7c19"), (other, None)):
            probe = server.probe(json.dumps(described({"/x": get()})))
            assert await opened(f"{server.url}/?key={probe.key}") == ["a__op"]
            assert probe.requests[0].headers.get("X-Key") == key
    assert "has no `paths`" in await opened(target.url)
    assert "Could not connect" in await opened(f"http://127.0.0.1:{free_port()}")
