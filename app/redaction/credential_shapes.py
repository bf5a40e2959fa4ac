"""Finds credentials that nobody configured, by their shape or by the label in front of them.

A pattern is tried only where a substring search has found its needle. Each either reads a bounded distance or consumes
what it reads, which keeps the whole linear.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from app.redaction.labelled_values import QUOTE, Span, fold, is_labelled, labelled_values
from app.redaction.table_columns import credential_cells
from app.redaction.value_kinds import is_placeholder, is_words, looks_random

# The start of a word, also after an escape such as `\n` or `%3D`.
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_BASE64 = "[A-Za-z0-9+/=]"
_BREAK = r"(?:\s|\\{1,2}[nr])"
_KEY_ARMOUR = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_COLUMN_NEEDLES = ("passw", "api_key", "apikey", "_secret", "_token")


def _always(found: re.Match[str]) -> bool:
    return True


def _looks_random(found: re.Match[str]) -> bool:
    return looks_random(found["secret"])


def _is_given(found: re.Match[str]) -> bool:
    return not is_placeholder(found["secret"])


def _is_not_prose(found: re.Match[str]) -> bool:
    return _is_given(found) and not (is_words(found["secret"]) and found["secret"][1:].islower())


class _Shape(NamedTuple):
    # In lower case. The pattern is matched at each place where it occurs.
    needle: str
    pattern: re.Pattern[str]
    is_credential: Callable[[re.Match[str]], bool] = _always


def _token(needle: str, pattern: str, judge: Callable[[re.Match[str]], bool] = _always) -> _Shape:
    return _Shape(needle, re.compile(f"{_START}(?P<secret>{pattern})", re.ASCII), judge)


def _option(program: str, flag: str) -> _Shape:
    """A password that a program takes by a flag which does not say so."""
    value = r"""["']?(?P<secret>(?<=["'])[^"'\n]{1,200}+|[^\s"'\\-][^\s"'\\]*+)"""
    return _Shape(program, re.compile(rf"{program}\w{{0,8}}+(?: [^\s|;&]{{1,80}}+){{0,12}}? {flag}{value}"), _is_given)


_SHAPES = (
    _Shape(
        "-----begin ",
        re.compile(
            rf"-----BEGIN {_KEY_ARMOUR}{_BREAK}*+"
            rf"(?P<secret>(?:(?!-----|{_BREAK}{{1,80}}+-----)[\s\S]){{16,}}+(?={_BREAK}*+-----END )"
            rf"|{_BASE64}{{16,}}+(?:{_BREAK}++{_BASE64}{{16,}}+)*+)"
        ),
    ),
    # The same in base64, as in a kubeconfig or a Kubernetes secret.
    _token("ls0tls1crudjti", rf"LS0tLS1CRUdJTi{_BASE64}{{0,20}}(?:UFJJVkFURSBL|BSSVZBVEUgS0|QUklWQVRFIEt){_BASE64}*+"),
    _token("akia", r"AKIA[A-Z0-9]{16}\b"),
    _token("asia", r"ASIA[A-Z0-9]{16}\b"),
    _token("aiza", r"AIza[\w-]{35}"),
    _token("ya29.", r"ya29\.[\w.-]{20,}+"),
    _token("gh", r"gh[pousr]_[A-Za-z0-9]{30,}+"),
    _token("github_pat_", r"github_pat_\w{30,}+"),
    _token("glpat-", r"glpat-[\w.-]{20,}+"),
    _token("glsa_", r"glsa_\w{30,}+"),
    _token("xox", r"xox[abeprs]-[\w-]{10,}+"),
    _token("sk-", r"sk-[\w-]{20,}+", _looks_random),
    _token("sk_", r"sk_(?:live|test)_[A-Za-z0-9]{16,}+"),
    _token("rk_live_", r"rk_live_[A-Za-z0-9]{16,}+"),
    _token("whsec_", rf"whsec_{_BASE64}{{24,}}+"),
    _token("hvs.", r"hvs\.[\w-]{24,}+"),
    _token("hf_", r"hf_[A-Za-z0-9]{30,}+"),
    _token("npm_", r"npm_[A-Za-z0-9]{36}"),
    _token("eyj", r"eyJ[\w-]{8,2048}+\.[\w-]{8,}+(?:\.[\w-]*+)++"),
    _Shape("hooks.slack.com/", re.compile(r"hooks\.slack\.com/[a-z]{1,20}/(?P<secret>[\w/]{20,}+)")),
    # Not a port followed by a path or a query, nor an image's tag followed by its digest.
    _Shape(
        "://",
        re.compile(
            r"""://[^\s:/"'\[]{0,128}+:(?!\d{1,5}[?#,;/])"""
            r"""(?P<secret>[^\s/"]{1,1024}|(?:(?!://)[^\s"@]){1,128}+)@(?!sha256:)"""
        ),
        _is_given,
    ),
    _Shape("://", re.compile(r"://(?P<secret>[\w-]{20,200}+)@"), _looks_random),
    _Shape("bearer", re.compile(r"(?i:bearer)(?: {1,8}|%20)(?P<secret>[\w.~+/-]{16,}+=*)"), _looks_random),
    _Shape(
        "authorization",
        re.compile(
            rf"(?i:authorization{QUOTE}? ?[:=] ?\[?{QUOTE}?(?:bearer|basic|token|apikey|negotiate) {{1,8}})"
            r"(?P<secret>[\w.~+/:-]{4,}+=*)"
        ),
        _is_not_prose,
    ),
    _Shape("cookie:", re.compile(r"""(?i:cookie): ?(?P<secret>[\w.-]{1,80}=[^\n"'\\]++)""")),
    _Shape("sig", re.compile(r"(?i:(?<=[?&])sig|(?<=[?&-])signature)[=:] ?(?P<secret>[\w%+/=.-]++)"), _looks_random),
    _Shape("identified ", re.compile(r"(?i:identified (?:with \w{1,40} )?by) '(?P<secret>[^'\n]++)"), _is_given),
    _option("curl", r"""(?:-u ?|--user[ =])["']?[^\s:]{1,80}:"""),
    _option("mysql", "-p"),
    _option("sshpass", "-p ?"),
    _option("redis-cli", "-a "),
    # A pair whose value comes before its name.
    _Shape(
        "value",
        re.compile(
            rf"""[Vv]alue{QUOTE}?: ?{QUOTE}?(?P<secret>[^\s"'\\]{{1,200}}+){QUOTE}?,?{_BREAK}{{0,80}}+"""
            rf"{QUOTE}?(?i:name|key){QUOTE}?: ?{QUOTE}?(?P<name>[\w./-]{{1,80}}+)"
        ),
        lambda found: is_labelled(found["name"], found["secret"]),
    ),
)

# A key whose beginning was cut off. The second branch consumes lines that lead to no such end, so none is read twice.
_KEY_LINES = rf"{_BASE64}{{16,}}+(?:{_BREAK}++{_BASE64}{{16,}}+)*+"
_END_OF_KEY = re.compile(
    rf"(?P<secret>{_KEY_LINES}(?:{_BREAK}++{_BASE64}++)?)(?={_BREAK}*+-----END {_KEY_ARMOUR})|{_KEY_LINES}"
)
_GO_DSN = re.compile(r"""(?<![^\s"'=])[\w.-]{1,64}+:(?P<secret>[^\s"]{1,128}?)@tcp\(""")


def credentials_in(text: str) -> Iterator[Span]:
    folded = fold(text)
    yield from labelled_values(text, folded)
    if any(needle in folded for needle in _COLUMN_NEEDLES):
        yield from credential_cells(text)
    if "@tcp(" in text:
        yield from (found.span("secret") for found in _GO_DSN.finditer(text) if _is_given(found))
    for needle, pattern, is_credential in _SHAPES:
        at = folded.find(needle)
        while at >= 0:
            found = pattern.match(text, at)
            if found and is_credential(found):
                yield found.span("secret")
            at = folded.find(needle, found.end() if found else at + 1)
    if "PRIVATE KEY" in text:
        yield from (found.span("secret") for found in _END_OF_KEY.finditer(text) if found["secret"])
