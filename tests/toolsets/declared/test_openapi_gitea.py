"""Tools made from the description of a real Gitea, and called against it."""

import json
from base64 import b64encode
from pathlib import Path

import pytest

from tests.support.servers import running_gitea
from tests.support.toolsets import bench, bench_of

EXAMPLE = Path(__file__).parents[3] / "examples/tools/openapi.yaml"
REPOSITORY = {"owner": "ops", "repo": "shop"}


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as client:
        client.post("/api/v1/user/repos", json={"name": "shop", "private": True, "auto_init": True}).raise_for_status()
        change = {"message": "Shrink the pool", "content": b64encode(b"pool: 2\n").decode()}
        client.post("/api/v1/repos/ops/shop/contents/deploy/db settings.yaml", json=change).raise_for_status()
        yield client


@pytest.fixture
async def tools(gitea, monkeypatch):
    monkeypatch.setenv("INQUEST_MODEL", "openai/scripted")
    monkeypatch.setenv("GITEA_URL", str(gitea.base_url))
    monkeypatch.setenv("GITEA_TOKEN", gitea.headers["Authorization"].split()[1])
    async with bench_of(EXAMPLE) as opened:
        yield opened


async def test_a_change_is_found_in_a_private_repository_and_a_page_says_that_there_are_more(tools):
    page, *notes = (await tools.call("commits", **REPOSITORY, limit=1)).text.splitlines()
    (commit,) = json.loads(page)
    assert (commit["message"], commit["files"]) == ("Shrink the pool\n", ["deploy/db settings.yaml"])
    assert 'rel="next"' in notes[0] and notes[1] == "[X-Total-Count: 2]"
    diff = await tools.call("gitea__repoDownloadCommitDiffOrPatch", **REPOSITORY, sha=commit["sha"], diffType="diff")
    assert "+pool: 2" in diff.text
    assert (await tools.call("gitea__repoGetRawFile", **REPOSITORY, filepath=commit["files"][0])).text == "pool: 2\n"


async def test_only_the_post_is_a_write_and_it_sends_what_its_approver_is_shown(tools, gitea):
    assert [name for name, tool in tools.tools.items() if tool.effect == "write"] == ["gitea__issueCreateIssue"]
    arguments = {**REPOSITORY, "body": {"title": 'The "pool" is {{ small }}'}}
    assert (await tools.preview("gitea__issueCreateIssue", **arguments)).description == (
        f'POST {gitea.base_url}/api/v1/repos/ops/shop/issues {{"title":"The \\"pool\\" is {{{{ small }}}}"}}'
    )
    assert json.loads((await tools.call("gitea__issueCreateIssue", **arguments)).text)["number"] == 1
    assert gitea.get("/api/v1/repos/ops/shop/issues/1").json()["title"] == arguments["body"]["title"]
    missing = await tools.call("gitea__issueListIssues", owner="ops", repo="none")
    assert missing.kind == "failure" and missing.text.startswith("HTTP 404")


async def test_every_operation_on_issues_becomes_a_tool_but_for_the_uploads(tmp_path, gitea, caplog):
    description = gitea.get("/swagger.v1.json").json()
    ids = {part["operationId"] for item in description["paths"].values() for part in item.values()}
    api = {"url": f"{gitea.base_url}/swagger.v1.json", "base_url": f"{gitea.base_url}/api/v1", "operations": ["issue*"]}
    async with bench(tmp_path, toolsets={"g": {"openapi": api}}) as tools:
        lacking = {name for name in ids if name.startswith("issue") and f"g__{name}" not in tools.tools}
    assert lacking == {"issueCreateIssueAttachment", "issueCreateIssueCommentAttachment"}
    assert caplog.text.count("only JSON can be sent") == 2
