"""Finds credentials that nobody configured, by their shape or by the label in front of them.

A pattern is tried only where a substring search has found its needle. Each either reads a bounded distance or consumes
what it reads, which keeps the whole linear.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Span = tuple[int, int]

# The start of a word, also after an escape such as `\n` or `%3D`.
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_BASE64 = "[A-Za-z0-9+/=]"
_BREAK = r"(?:\s|\\{1,2}[nr])"
_KEY_ARMOUR = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_QUOTE = r"""(?:\\{0,3}["'])"""
_ASSIGNED = (
    # The second form is Kubernetes' `name: DB_PASSWORD`, then `value: ...`.
    rf"(?P<sign>{_QUOTE}?[ \t]{{0,40}}+(?:=>|:=|[:=])|{_QUOTE}?,?{_BREAK}{{0,80}}+{_QUOTE}?value{_QUOTE}?:"
    r"|(?<=--password)(?= )|(?<=--token)(?= )|(?<=--api-key)(?= ))[ \t]{0,40}+"
    rf"(?P<quote>{_QUOTE})?+"
    r"""(?P<secret>(?(quote)(?:(?!(?P=quote))(?:\\[^\n]|[^\n])){1,4096}+|(?:(?!&\w{1,40}=)[^\s"'\\,;])++))"""
)
_NO_VALUE = re.compile(
    r"(?i)(?:true|false|null|nil|none|yes|no|on|off|undefined|required|optional|string|redacted|hidden|\W+)\W*$"
    r"|[<\[{(=]|\$[{(]|(?-i:\$[A-Z_]+$)|%[sv(]|/(?:etc|var|run|mnt|home|opt)/|--|\$\d+\W*$"
)
_PROSE = re.compile(r"[A-Za-z/-]{1,19}[.:!?)]*|\d{1,4}\W*")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12}")
_PAGING = re.compile(r"(?i)(?:next|page|pagination|continu\w{1,5}|cursor|sync|resume|idempotency|fencing)[_-]?$")
_SETTING = re.compile(r"(?:\n|\\n)[ \t-]*[\w.-]*$")
_VARIABLE = re.compile(r"(?<=[A-Z0-9]_)(?:TOKEN|SECRET)|(?i:(?<=client_)secret|(?<=access_)token|(?<=refresh_)token)")


def _always(found: re.Match[str]) -> bool:
    return True


def _before(found: re.Match[str]) -> str:
    """The text just ahead of a match. The start of the text counts as the start of a line."""
    return ("\n" if found.start() < 80 else "") + found.string[max(0, found.start() - 80) : found.start()]


def _looks_random(found: re.Match[str]) -> bool:
    value = found["secret"]
    is_mixed = any(map(str.isdigit, value)) or not (value.islower() or value.isupper())
    is_uuid = len(value) == 36 and value.count("-") == 4
    return len(value) >= 16 and is_mixed and (is_uuid or bool(_LONG_RUN.search(value))) and " " not in value


def _is_not_prose(found: re.Match[str]) -> bool:
    value = found["secret"]
    return not (_NO_VALUE.match(value) or (_PROSE.fullmatch(value) and value[1:].islower()))


def _is_password(found: re.Match[str]) -> bool:
    """`password: swordfish` alone on a line is a setting; `cannot read password: timeout` is a sentence."""
    if _NO_VALUE.match(found["secret"]):
        return False
    if found["quote"] or found["sign"] != ":" or not _PROSE.fullmatch(found["secret"]):
        return True
    ends_line = found.string[found.end() : found.end() + 1] in ("", "\n", "\\")
    return ends_line and bool(_SETTING.search(_before(found)))


def _is_token(found: re.Match[str]) -> bool:
    """`token` and `secret` also label paging cursors and the names of Kubernetes objects."""
    if _PAGING.search(_before(found)[-16:]):
        return False
    if _VARIABLE.match(found.string, found.start()):
        return _is_password(found)
    return not _NO_VALUE.match(found["secret"]) and _looks_random(found)


class _Shape(NamedTuple):
    # In lower case. The pattern is matched at each place where it occurs.
    needle: str
    pattern: re.Pattern[str]
    is_credential: Callable[[re.Match[str]], bool] = _always


def _token(needle: str, pattern: str, judge: Callable[[re.Match[str]], bool] = _always) -> _Shape:
    return _Shape(needle, re.compile(f"{_START}(?P<secret>{pattern})", re.ASCII), judge)


def _labelled(needle: str, label: str, judge: Callable[[re.Match[str]], bool] = _is_password) -> _Shape:
    return _Shape(needle, re.compile(f"(?i:{label}){_ASSIGNED}"), judge)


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
    # Not a port followed by a query, nor an image's tag followed by its digest.
    _Shape(
        "://",
        re.compile(r"""://[^\s:/"'\[]{0,128}+:(?!\d{1,5}[?#,;])(?P<secret>[^\s/"]{1,1024})@(?!sha256:)"""),
        lambda found: not _NO_VALUE.match(found["secret"]),
    ),
    _Shape("bearer", re.compile(r"(?i:bearer)(?: {1,8}|%20)(?P<secret>[\w.~+/-]{16,}+=*)"), _looks_random),
    _Shape(
        "authorization",
        re.compile(
            rf"(?i:authorization{_QUOTE}? ?[:=] ?\[?{_QUOTE}?(?:bearer|basic|token|apikey|negotiate) {{1,8}})"
            r"(?P<secret>[\w.~+/:-]{4,}+=*)"
        ),
        _is_not_prose,
    ),
    _Shape("cookie:", re.compile(r"""(?i:cookie): ?(?P<secret>[\w.-]{1,80}=[^\n"'\\]++)""")),
    _labelled("pass", r"pass(?:word|wd|phrase)|(?<=[a-z0-9]_)pass"),
    _labelled("pwd", r"(?<=[;_])pwd"),
    _labelled(
        "key",
        r"(?:(?<=api)|(?<=api[_-])|(?<=secret)|(?<=secret[_-])|(?<=private)|(?<=private[_-])|(?<=account)"
        r"|(?<=secretaccess)|(?<=secret_access_)|(?<=sharedaccess))key|(?<=client-)key-data",
    ),
    _labelled("token", "token", _is_token),
    _labelled("secret", "secret", _is_token),
    _labelled("sig", r"(?<=[?&])sig|(?<=[?&-])signature", _looks_random),
)

# A key whose beginning was cut off. The second branch consumes lines that lead to no such end, so none is read twice.
_KEY_LINES = rf"{_BASE64}{{16,}}+(?:{_BREAK}++{_BASE64}{{16,}}+)*+"
_END_OF_KEY = re.compile(
    rf"(?P<secret>{_KEY_LINES}(?:{_BREAK}++{_BASE64}++)?)(?={_BREAK}*+-----END {_KEY_ARMOUR})|{_KEY_LINES}"
)


def credentials_in(text: str) -> Iterator[Span]:
    # Unlike `str.lower`, this keeps every character at its index.
    folded = text.encode("ascii", "replace").lower().decode()
    for needle, pattern, is_credential in _SHAPES:
        at = folded.find(needle)
        while at >= 0:
            found = pattern.match(text, at)
            if found and is_credential(found):
                yield found.span("secret")
            at = folded.find(needle, found.end() if found else at + 1)
    if "PRIVATE KEY" in text:
        yield from (found.span("secret") for found in _END_OF_KEY.finditer(text) if found["secret"])
