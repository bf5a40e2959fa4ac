"""Real git, on repositories that the tests make."""

import os
import shutil
import subprocess

import pytest

from app.tools.tool import InvalidArguments
from tests.support.builtin import builtin, example
from tests.support.programs import require_program

OUTSIDE = "CLASSIFIED"


def git(folder, *words, day=1, stdin=None):
    date = f"2026-03-{day:02}T12:00:00+02:00"
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_COMMITTER_DATE": date}
    who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    command = [require_program("git"), "-C", folder, *who, *words]
    return subprocess.run(command, env=env, input=stdin, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, day, message, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    git(folder, "add", "--all")
    git(folder, "commit", "-m", message, day=day)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git") / "shop"
    (folder / "conf").mkdir(parents=True)
    (folder.parent / "private").write_text(OUTSIDE)
    (folder / "link").symlink_to("../private")
    git(folder, "init", "--initial-branch=main")
    commit(folder, 1, "Start", {"conf/app.yaml": "pool: 50\n", "--help": "odd name\n", "logo": "\0", "é *": "star\n"})
    git(folder, "tag", "-a", "v1", "-m", "First release")
    git(folder, "switch", "-c", "tuning")
    lock = "".join(f"pool-library-{number} 1.0\n" for number in range(9_000))
    commit(
        folder, 2, "Update libraries\n\nAnd tidy up.", {"a.lock": lock, "conf/app.yaml": "pool: 5\n", "z.lock": lock}
    )
    git(folder, "switch", "main")
    commit(folder, 3, "Add a readme", {"README": "A shop\n"})
    git(folder, "merge", "tuning", "-m", "Merge tuning", day=4)
    (folder / "untracked").write_text(OUTSIDE)
    (folder / "README").write_text(OUTSIDE)
    return folder


@pytest.fixture
async def tools(shop, monkeypatch):
    async with example("git", monkeypatch, SHOP_CLONE=shop) as tools:
        yield tools


def subjects(log):
    return [line.rpartition(": ")[2].split(" [")[0] for line in log.splitlines() if not line.startswith("[")]


async def test_the_log_gives_utc_times_and_files_and_says_when_it_is_cut(tools, shop):
    merge, note = (await tools.text("log", limit=1)).splitlines()
    head = git(shop, "rev-parse", "--short", "HEAD")
    assert merge == f"{head} 2026-03-04T10:00:00Z dev (HEAD -> main): Merge tuning [a.lock, conf/app.yaml, z.lock]"
    assert note.startswith("[The newest 1 of more commits")


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"start": "2026-03-02T00:00:00Z", "end": "2026-03-03T10:00:00Z"}, ["Add a readme", "Update libraries"]),
        ({"end": "2026-03-01T10:00:00Z"}, ["Start"]),
        ({"ref": "tuning", "base": "v1"}, ["Update libraries"]),
        ({"path": "./conf/"}, ["Merge tuning", "Update libraries", "Start"]),
        ({"path": "--help"}, ["Start"]),
        ({"message": "TIDY"}, ["Update libraries"]),
        ({"changed_text": "pool: 50"}, ["Merge tuning", "Update libraries", "Start"]),
    ],
)
async def test_the_log_is_narrowed(tools, arguments, found):
    assert subjects(await tools.text("log", **arguments)) == found


async def test_an_empty_log_says_how_fresh_the_clone_is(tools):
    told, newest = (await tools.text("log", start="2026-03-05", end="2026-03-06", message="x")).splitlines()
    assert told.startswith("Nothing found: HEAD has no commits from 2026-03-05") and "'x' in the message" in told
    assert "2026-03-04T10:00:00Z" in newest


@pytest.mark.parametrize("arguments", [{}, {"ref": "tuning"}, {"base": "v1"}])
async def test_large_files_do_not_hide_a_small_change(tools, arguments):
    shown = await tools.text("diff", **arguments)
    assert "-pool: 50\n+pool: 5\n" in shown and "a.lock +9000 -0" in shown
    assert len(shown) < 25_000 and shown.endswith("read the file with git_file.]")


async def test_many_renames_do_not_hide_a_change(tmp_path):
    git(tmp_path, "init")
    commit(tmp_path, 1, "Start", {"settings": "old\n" * 30} | {f"a/{n}": f"{n}\n" for n in range(50)})
    (tmp_path / "a").rename(tmp_path / "b")
    commit(tmp_path, 2, "Move", {"settings": "new\n" * 30})
    async with builtin("git", repositories={"shop": tmp_path}) as tools:
        shown = await tools.text("diff")
    assert "+new\n" in shown and "{a => b}/49 +0 -0" in shown and "[The diffs of only 40 files" in shown


async def test_a_diff_names_its_commit(tools):
    assert "a merge, against its first parent" in await tools.text("diff", path="conf")
    assert "Update libraries\n\nAnd tidy up." in await tools.text("diff", ref="main^2", path="conf")
    first = await tools.text("diff", ref="v1")
    assert "+pool: 50" in first and "logo binary" in first
    assert (await tools.text("diff", path="logo")).startswith("Nothing found: no file changes under logo")


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"path": "conf/app.yaml", "ref": "v1"}, "pool: 50\n"),
        ({"path": "README"}, "A shop\n"),
        ({"path": "--help"}, "odd name\n"),
        ({"path": "é *"}, "star\n"),
        ({"path": "/conf"}, "app.yaml"),
        ({"ref": "v1"}, "--help\nconf/\nlink (symlink)\nlogo\né *"),
        ({"path": "link"}, "link is a symlink to ../private"),
        ({"path": "logo"}, "logo is a binary file."),
    ],
)
async def test_files_come_from_the_commit(tools, arguments, shown):
    assert await tools.text("file", **arguments) == shown


async def test_a_search_shows_every_file_that_matches(tools):
    *lines, note = (await tools.text("search", text="POOL")).splitlines()
    assert "conf/app.yaml:1:pool: 5" in lines and note.startswith("[100 of 18,001 matching lines")
    for text in (OUTSIDE, "p.ol", "--no-index"):
        assert (await tools.text("search", text=text)).startswith("Nothing found: no text file at HEAD")
    assert "has no cnof" in await tools.failure("search", text="pool", path="cnof")


async def test_refs(tools):
    assert (await tools.text("refs")).splitlines() == [
        "2026-03-04T10:00:00Z branch main: Merge tuning",
        "2026-03-02T10:00:00Z branch tuning: Update libraries",
        "2026-03-01T10:00:00Z tag v1: First release",
    ]


@pytest.mark.parametrize("tool", ["log", "diff", "file"])
@pytest.mark.parametrize(
    "arguments",
    [
        *({"ref": ref} for ref in ("--output=made", "-p", "a..b", "HEAD:README", ":/x", "HEAD@{1}", "a b", "main\n")),
        *({"path": path} for path in ("../private", "conf/../../private", "a\0")),
        {"repository": "../shop"},
    ],
)
async def test_text_is_no_option_and_leads_nowhere_else(tools, tool, arguments):
    with pytest.raises(InvalidArguments):
        await tools.preview(tool, **arguments)


async def test_what_is_not_in_the_commit_is_not_found(tools, shop):
    for path in ("untracked", ".git/config", str(shop.parent / "private"), "link/x", ":(top)README", "READ*"):
        assert "has no" in await tools.failure("file", path=path)
    assert "has no commit v9" in await tools.failure("log", base="v9")


async def test_bare_and_shallow_clones_and_folders_that_are_none(shop, tmp_path):
    git(tmp_path, "clone", "--bare", "--depth=1", f"file://{shop}", "bare")
    folders = {"bare": tmp_path / "bare", "inside": shop / "conf", "gone": tmp_path / "gone"}
    async with builtin("git", repositories=folders) as tools:
        assert "This clone is shallow" in await tools.text("log", repository="bare")
        assert await tools.text("search", repository="bare", text="a shop") == "README:1:A shop"
        assert "not a git repository" in await tools.failure("log", repository="inside")
        assert [line.split(":")[0] for line in (await tools.toolset.probe()).splitlines()] == ["inside", "gone"]
        with pytest.raises(InvalidArguments, match="bare, inside, gone"):
            await tools.preview("log")


@pytest.fixture
def trap(tmp_path):
    """A program that leaves `ran` beside itself."""
    program = tmp_path / "trap"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    return program


async def test_no_program_that_a_repository_names_is_run(shop, tmp_path, trap):
    folder = shutil.copytree(shop, tmp_path / "copy", symlinks=True)
    signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n"
    signed = git(folder, "cat-file", "commit", "HEAD").replace("\n\n", signature, 1)
    git(folder, "update-ref", "HEAD", git(folder, "hash-object", "-w", "-t", "commit", "--stdin", stdin=signed))
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_text("* diff=x filter=x\n")
    keys = "diff.external diff.x.command diff.x.textconv filter.x.clean filter.x.smudge core.pager pager.log"
    settings = dict.fromkeys([*keys.split(), "gpg.program", "core.fsmonitor"], trap)
    for key, value in (settings | {"log.showSignature": "true", "color.ui": "always"}).items():
        git(folder, "config", key, value)

    async with builtin("git", repositories={"shop": folder}) as tools:
        assert len(subjects(await tools.text("log", changed_text="pool: 50"))) == 3
        assert "\n+pool: 5\n" in await tools.text("diff") and "\n+pool: 5\n" in await tools.text("diff", base="v1")
        assert await tools.text("file", path="conf/app.yaml") == "pool: 5\n"
        assert await tools.text("search", text="pool: 5") == "conf/app.yaml:1:pool: 5"
        assert "main" in await tools.text("refs")
    assert not (tmp_path / "ran").exists()
    git(folder, "show")
    assert (tmp_path / "ran").exists()


async def test_a_partial_clone_fetches_nothing(shop, tmp_path, trap):
    serving = "--upload-pack=git -c uploadpack.allowFilter=true upload-pack"
    git(tmp_path, "clone", "--bare", "--filter=blob:none", serving, f"file://{shop}", "partial")
    git(tmp_path / "partial", "config", "remote.origin.uploadpack", trap)
    git(tmp_path / "partial", "config", "protocol.file.allow", "always")
    async with builtin("git", repositories={"shop": tmp_path / "partial"}) as tools:
        await tools.failure("file", path="README")
        await tools.failure("search", text="shop")
    assert not (tmp_path / "ran").exists()
