"""What the docs point at exists: pages, headings, files and functions."""

import ast
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
ARCHITECTURE = ROOT / "docs/architecture.md"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inlines(tokens, *kinds):
    return [child for token in tokens for child in token.children or () if child.type in kinds]


def links(page):
    found = inlines(blocks(page), "link_open", "image")
    addresses = [urlsplit(token.attrs.get("href") or token.attrs["src"]) for token in found]
    return [
        ((page.parent / unquote(a.path)).resolve() if a.path else page, a.fragment) for a in addresses if not a.scheme
    ]


def anchors(page):
    """As GitHub makes them."""
    tokens = blocks(page)
    titles = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ["".join(part.content for part in inlines([title], "text", "code_inline")) for title in titles]
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}


def code_spans(tokens):
    return [token.content for token in inlines(tokens, "code_inline")]


def is_source_path(span):
    return bool(re.fullmatch(r"(app|tests|migrations|examples)/[\w./-]*", span))


def defined_in(file):
    """The top-level names of a module, and its methods as `Class.method`."""
    names = set()
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            names |= {ast.unparse(target) for target in getattr(node, "targets", None) or [node.target]}
        elif hasattr(node, "name"):
            names |= {node.name, *(f"{node.name}.{part.name}" for part in node.body if hasattr(part, "name"))}
    return names


def table_under(heading):
    """The code spans of each row of the architecture page's table."""
    section = ARCHITECTURE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    assert rows
    return [code_spans(MarkdownIt().parse(row)) for row in rows]


@each_page
def test_links_and_their_anchors_resolve(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@each_page
def test_the_source_paths_that_a_page_names_exist(page):
    assert [span for span in code_spans(blocks(page)) if is_source_path(span) and not (ROOT / span).exists()] == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert [page for page in PAGES if page.is_relative_to(ROOT / "docs") and page.resolve() not in listed] == []


@pytest.mark.parametrize("heading", ["Seams", "One turn, from POST to answer", "Where to add"])
def test_each_name_that_the_architecture_cites_is_in_the_source(heading):
    for spans in table_under(heading):
        files = [ROOT / span for span in spans if is_source_path(span) and span.endswith(".py")]
        names = {span for span in spans if re.fullmatch(r"\w+(\.\w+)?", span)}
        assert files, spans
        assert names <= set().union(*map(defined_in, files)), spans


def test_the_layout_lists_every_package():
    listed = {span for spans in table_under("Layout") for span in spans}
    assert {init.parent.name for init in ROOT.glob("app/*/__init__.py")} <= listed
