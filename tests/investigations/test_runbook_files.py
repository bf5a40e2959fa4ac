import re

import pytest

from app.domain.errors import StartupError
from app.investigations.fetch_runbook_tool import Runbooks
from app.investigations.runbook_files import load_runbooks

SKILL = "---\nname: disk\ndescription: >\n  When a disk\n  is füll\n---\n# Steps\nRun df.\n"


def library_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_runbooks([folder])


def catalogue_of(folder, files):
    return library_of(folder, files).runbooks


@pytest.mark.parametrize(
    "text", [SKILL, "\ufeff" + SKILL, SKILL.replace("\n", "\r\n"), SKILL.replace("\n", "\r"), "\n\n" + SKILL]
)
def test_a_skill_reads_alike_however_it_was_saved(tmp_path, text):
    (skill,) = catalogue_of(tmp_path, {"any/SKILL.md": text}).values()
    assert (skill.name, skill.description, skill.text) == ("disk", "When a disk is füll", "# Steps\nRun df.")


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("# Slow pages\n\nUse this when\npages are slow.\n\nMore.", "Slow pages: Use this when pages are slow."),
        ("Only a line.", "Only a line."),
        ("```sh\n# not a title\n```\n\nRestart it.", "Restart it."),
        ("---\nProse between rules.\n\n---\nMore.", "Prose between rules."),
        ("---\n\nOne rule only.", "One rule only."),
    ],
)
def test_a_file_without_front_matter_is_kept_whole_and_described_by_its_opening(tmp_path, text, description):
    runbook = catalogue_of(tmp_path, {"web/slow.md": text})["web/slow"]
    assert (runbook.description, runbook.text) == (description, text)


def test_names_come_from_front_matter_or_else_from_paths(tmp_path):
    files = {
        "dns/SKILL.md": "---\ndescription: Names\nlicense: MIT\n---\nSee notes.",
        "dns/notes/zones.md": "Zones.",
        "errors.MD": "---\nname: 404\n---\nMissing.",
        "run.sh": "true",
        ".git/hidden.md": "No.",
    }
    runbooks = catalogue_of(tmp_path, files)
    assert sorted(runbooks) == ["404", "dns", "dns/notes/zones.md"]
    assert Runbooks(runbooks).instructions.splitlines()[1:] == ["- dns: Names", "- 404: Missing."]
    assert list(load_runbooks([tmp_path / "dns/SKILL.md", tmp_path / "dns"]).runbooks) == ["dns", "dns/notes/zones.md"]


def test_a_mounted_config_map_lists_each_file_once(tmp_path):
    catalogue_of(tmp_path / "..2026_01_01", {"disk.md": "Run df.", "dns/SKILL.md": "Run dig."})
    (tmp_path / "..data").symlink_to("..2026_01_01")
    for name in ("disk.md", "dns"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    assert sorted(load_runbooks([tmp_path]).runbooks) == ["disk", "dns"]


def test_an_empty_file_is_left_out_with_a_warning(tmp_path, caplog):
    assert list(catalogue_of(tmp_path, {"a.md": "Text", "draft.md": "\ufeff\r\n"})) == ["a"]
    assert "draft.md has no text" in caplog.text


def test_a_long_catalogue_is_listed_by_name_alone(tmp_path):
    runbooks = catalogue_of(tmp_path, {f"book-{n:03}.md": "word " * 100 for n in range(100)})
    assert Runbooks(runbooks).instructions.splitlines()[1:] == [f"- book-{n:03}" for n in range(100)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.md": "Grüße".encode("cp1252")}, r"a\.md is not UTF-8"),
        ({"a.md": "Text".encode("utf-16-le")}, r"a\.md holds NUL"),
        ({"a.md": "x" * 400_001}, r"a\.md is larger than"),
        ({"a.md": "Text", "a/SKILL.md": "Text"}, r"both named 'a'"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_costs_no_other(tmp_path, files, cause):
    library = library_of(tmp_path, files | {"good.md": "Text"})
    (fault,) = library.faults
    assert re.search(cause, fault) and "good" in library.runbooks


@pytest.mark.parametrize(
    "description", ["Use when: names fail", "[draft] Names", "[a, b]", "`dig` fails", "*Names*", "Use when:\n  a: b: c"]
)
def test_a_description_that_is_not_yaml_is_taken_as_written(tmp_path, description):
    runbook = catalogue_of(tmp_path, {"a.md": f"---\nname: 'dns'\ndescription: {description}\nowner: x\n---\nText"})[
        "dns"
    ]
    assert (runbook.description, runbook.text) == (" ".join(description.split()), "Text")


def test_a_folder_without_markdown_is_named(tmp_path):
    with pytest.raises(StartupError, match="holds no Markdown file"):
        library_of(tmp_path, {"a.txt": "Text"})


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(StartupError, match=r"cannot read .*gone: No such file"):
        load_runbooks([tmp_path / "gone"])
