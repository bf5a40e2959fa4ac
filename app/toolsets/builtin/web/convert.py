"""Prints a saved reply as text: `convert.py FILE html|text CHARSET URL`. It imports nothing of the app."""

import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup, UnicodeDammit
from markdownify import MarkdownConverter

_NOT_CONTENT = ["script", "style", "noscript", "template", "svg", "nav", "img"]


def _markdown(html: str, url: str) -> str:
    try:
        # With a tag in front, Beautiful Soup does not warn that the text looks like XML or a URL.
        soup = BeautifulSoup(f"<html>{html}", "html.parser")
    except ParserRejectedMarkup:
        return html
    for element in soup.find_all(_NOT_CONTENT):
        element.extract()
    for link in soup.find_all("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        return converter.convert_soup(soup).strip()
    except RecursionError:
        # Hundreds of unclosed tags nest too deeply for the converter.
        return soup.get_text("\n", strip=True)


def _main(file: str, kind: str, charset: str, url: str) -> None:
    declared = [charset] if charset else []
    text = UnicodeDammit(Path(file).read_bytes(), declared, is_html=kind == "html").unicode_markup or ""
    sys.stdout.buffer.write((_markdown(text, url) if kind == "html" else text).encode(errors="replace"))


if __name__ == "__main__":
    _main(*sys.argv[1:])
