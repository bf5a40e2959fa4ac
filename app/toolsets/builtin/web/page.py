"""A reply's body as text. This takes CPU, so it runs off the event loop."""

from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup, UnicodeDammit
from markdownify import MarkdownConverter
from yarl import URL

_HTML = ("text/html", "application/xhtml+xml")
_NOT_CONTENT = ["script", "style", "noscript", "template", "svg", "nav", "img"]


def is_text(content_type: str) -> bool:
    return content_type.startswith("text/") or content_type.endswith(("json", "xml", "yaml"))


def page_text(body: bytes, content_type: str, charset: str | None, url: URL) -> str:
    is_html = content_type in _HTML
    text = UnicodeDammit(body, [charset] if charset else [], is_html=is_html).unicode_markup or ""
    if not is_html:
        return text
    try:
        # With a tag in front, Beautiful Soup does not warn that the text looks like XML or a URL.
        soup = BeautifulSoup(f"<html>{text}", "html.parser")
    except ParserRejectedMarkup:
        return text
    for element in soup.find_all(_NOT_CONTENT):
        element.extract()
    for link in soup.find_all("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(str(url), str(link["href"]))
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        return converter.convert_soup(soup).strip()
    except RecursionError:
        # Hundreds of unclosed tags nest too deeply for the converter.
        return soup.get_text("\n", strip=True)
