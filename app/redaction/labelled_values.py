"""Finds the value that a name such as `password` labels, however the two are laid out.

A name is tried only where a substring search has found its needle. What links it to its value is of bounded length,
and a value that has been read is not read again, which keeps the whole linear.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from app.redaction import value_kinds as kinds

Span = tuple[int, int]

_BEFORE_CHARS = 80
_SHORTEST_GENERATED = 8
# Also as they look inside a string of JSON, YAML or HTML.
QUOTE = r"""(?:"{3}(?=\w)|''(?=[^\s,;)\]}'])|(?<=\w)''|\\{0,7}["']|&quot;|\\u0022|`(?=\S))"""
_NEWLINE = r"(?:\n|\\{1,2}n)"
_GAP = rf"(?:\s|{_NEWLINE}){{0,80}}+"


def _after(*words: str) -> str:
    return "(?:" + "|".join(f"(?<={word})|(?<={word}[_. -])" for word in words) + ")"


_KINDS_OF_KEY = _after("api", "secret", "private", "account", "secret_access", "secretaccess", "sharedaccess")
_OTHER_KEYS = _after("access", "encryption", "signing", "master", "license", "app", "auth", "routing", "integration")
# By needle. In the group `vague`, a name also labels things that are no secret.
_NAMES = {
    "pass": r"pass(?:word|wd|phrase)|(?:(?<=[a-z0-9]_)|(?<=require)|(?-i:(?<=[a-z])(?=Pass(?![a-z]))))pass"
    r"|(?P<vague>(?<![a-z])pass)",
    "pw": r"(?<=[;_])pwd?(?![a-z])|(?P<vague>pwd)",
    "key": rf"{_KINDS_OF_KEY}key|(?<=client-)key-data|(?P<vague>{_OTHER_KEYS}key)",
    "token": r"(?:(?<=access_)|(?<=refresh_)|(?-i:(?<=[A-Z0-9]_)(?=TOKEN)))token|(?P<vague>token)",
    "secret": r"(?:(?<=client_)|(?-i:(?<=[A-Z0-9]_)(?=SECRET)))secret|(?P<vague>secret(?:string)?)",
    "credential": r"(?P<vague>credentials?)",
    "auth": r"(?P<vague>(?<![a-z])auth(?![\w-]))",
}
_LINKS = {
    "described": rf":{_NEWLINE}----{_NEWLINE}",
    "block": rf"(?:{QUOTE}?|{_GAP}value):[ \t]{{1,8}}[|>][+\d-]{{0,2}}{_NEWLINE}(?P<indent>[ \t]{{1,80}}+)",
    "paired": rf"{QUOTE}?(?:</\w{{1,20}}>)?,?{_GAP}(?:{QUOTE}?[Tt]ype{QUOTE}?: ?{QUOTE}?\w{{1,20}}{QUOTE}?,?{_GAP})?"
    rf"(?:{QUOTE}|<)?(?:Parameter)?[Vv]alue{QUOTE}? ?[:=>]",
    "element": r"(?: [^<>\n]{1,80})?>(?:<!\[CDATA\[)?(?=[^<\n]{1,200}+</)",
    "below": rf":{_NEWLINE}(?:[ \t]{{0,80}}+- |[ \t])",
    "assigned": rf"{QUOTE}?\]?[ \t]{{0,80}}+(?:=>|:=|=(?!=)|%3D)",
    # With what Markdown puts before the colon, and YAML's anchors and tags after it.
    "colon": rf"(?:{QUOTE}|\*\*)?[ \t]{{0,80}}+:(?!:)(?:\*\*|\\t| (?:&|!!)\w{{1,40}}(?= \S))?",
    "next": rf"{QUOTE}, ?{_GAP}|{_NEWLINE}[ \t]{{1,80}}+(?:- )?",
    "beside": rf"{QUOTE}?(?:[ \t]{{0,80}}+[|│]| is | to | (?:for|of) [\w@.'-]{{1,40}}:| \(\w{{1,20}}\):|[ \t]|\\t)",
}
_LINK = "|".join(f"(?P<{layout}>{link})" for layout, link in _LINKS.items())
_LABELS = {
    needle: re.compile(rf"(?i:{name})(?P<rest>[\w.-]{{0,24}}+)(?:{_LINK})[ \t]{{0,80}}+")
    for needle, name in _NAMES.items()
}
_QUOTED = re.compile(
    rf"(?:\[|(?:Some|Secret\w{{0,8}})\()?[bur]?(?P<quote>{QUOTE})"
    r"(?P<value>(?:(?<!')''(?=\w)|(?!(?P=quote))(?:\\[^\n]|[^\n])){0,4096}+)"
)
# Punctuation ends a value only where a space, a quote or another key follows it.
_BARE = re.compile(r"""(?P<value>(?:(?![&,;][\w .-]{1,40}[=:]|[,;"'`]+(?![\w!#$%*+@^~-])|\\+[nrt"']|</|\]\]>)\S)++)""")
_REST_OF_LINE = re.compile(r"(?:(?! #|\\+n|,? [\w.-]{1,40}[=:]|[,;] )[^\n]){0,200}+(?<![\s,;])")
_REST_OF_ELEMENT = re.compile(r"(?:(?!\]\]>)[^<\n])*+")
_REST_OF_PARAGRAPH = re.compile(rf"(?:(?!{_NEWLINE}(?:{_NEWLINE}|\Z|\"))[\s\S])*+")
_LINE_END = re.compile(r"""[ \t|│;"']{0,80}+(?:\n|\\+n|\Z)""")
_MORE_WORDS = re.compile(r" [A-Za-z]{1,20}+(?![=:])")

_STARTS_LINE = re.compile(r'(?:\n|\\n)[ \t|│"-]*+(?:export |ENV )?[\w.-]*+\Z')
_FLAG = re.compile(r"(?<![\w-])--[\w.-]*+\Z")
_PAGING = re.compile(
    r"(?i)(?:next|page|pagination|continu\w{1,5}|cursor|sync|resume|idempotency|fencing|checksum)[_/-]?\Z"
)
_ABOUT_IT = re.compile(r"(?i)name|ref|id$|file|path|dir|version|arn|ur[il]|type|sum|sha|hash|digest|print|[-_]at$")
_GIVES_IT = re.compile(r"(?i)(?:with|using|and) (?:the )?[\w-]*+\Z")


@dataclass
class _Candidate:
    """A name, and the value that follows it."""

    label: re.Match[str]
    found: re.Match[str]

    @cached_property
    def layout(self) -> str:
        return str(self.label.lastgroup)

    @cached_property
    def before(self) -> str:
        """The text just ahead of the name. The start of the text counts as the start of a line."""
        start = self.label.start()
        return ("\n" if start < _BEFORE_CHARS else "") + self.label.string[max(0, start - _BEFORE_CHARS) : start]

    @property
    def is_quoted(self) -> bool:
        return self.found.re is _QUOTED

    @cached_property
    def is_setting(self) -> bool:
        return bool(_STARTS_LINE.search(self.before))

    def is_followed_by(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.match(self.found.string, self.found.end()))

    def is_credential(self) -> bool:
        value, rest = self.found["value"], self.label["rest"]
        is_doubtful = rest or self.label["vague"]
        if len(value) < (_SHORTEST_GENERATED if is_doubtful else 1) or kinds.is_placeholder(value):
            return False
        is_flag = self.layout in ("next", "beside") and "--" in self.before and bool(_FLAG.search(self.before))
        is_loose = self.layout in ("below", "next", "beside") and not is_flag
        if rest:
            return kinds.looks_generated(value) and not _ABOUT_IT.search(rest)
        if self.label["vague"]:
            is_random = kinds.looks_random(value) and not (is_loose and not self.is_setting)
            is_cause = kinds.is_diagnostic(value) or (self.layout == "colon" and self._is_cause())
            is_other = is_cause or _PAGING.search(self.before[-16:])
            return (is_random or kinds.looks_generated(value)) and not is_other
        if is_loose:
            return kinds.looks_generated(value) or self._stands_alone()
        if is_flag:
            return not value.startswith("-") and not (kinds.is_words(value) and self._reads_on())
        return not self._is_cause() if self.layout == "colon" else True

    def _stands_alone(self) -> bool:
        """With no sign between them, only a row of a table or a statement such as SQL's ties a value to a name."""
        value, name = self.found["value"], self.label[0].rstrip()
        if self.before.endswith("require") or (self.is_quoted and name == "PASSWORD"):
            return True
        is_plain = len(value) < 6 or value.endswith(":") or kinds.is_words(value) or kinds.is_measure(value)
        return self.layout != "next" and self.is_setting and not is_plain and self.is_followed_by(_LINE_END)

    def _reads_on(self) -> bool:
        """Whether a flag is spoken of, as in `--password is required`, and not given."""
        return kinds.is_complaint(self._line()) or self.found["value"] in ("flag", "option", "and", "or", "string")

    def _line(self) -> str:
        start = self.found.start("value")
        return self.found.string[start : start + _BEFORE_CHARS].partition("\n")[0]

    def _is_cause(self) -> bool:
        """`password: swordfish` is a setting, and `cannot read password: timeout` is an error."""
        value = self.found["value"]
        if self.is_quoted:
            return kinds.is_complaint(value)
        if not kinds.is_words(value):
            return not self.is_setting and not _GIVES_IT.search(self.before) and kinds.is_diagnostic(value)
        if value.endswith(":") or kinds.is_complaint(self._line()):
            return True
        if self.is_setting:
            return False
        lead = self.before.rpartition("\n")[2]
        if _GIVES_IT.search(lead):
            return kinds.tells_of_trouble(value)
        return kinds.tells_of_trouble(lead) or kinds.tells_of_trouble(self._line()) or self.is_followed_by(_MORE_WORDS)

    def span(self) -> Span:
        """A value may go on past its first word or line."""
        (start, end), text = self.found.span("value"), self.found.string
        rest = None
        if self.layout == "block":
            rest = _rest_of_block(text, end, self.label["indent"])
        elif self.layout == "described":
            rest = _REST_OF_PARAGRAPH.match(text, end)
        elif self.is_quoted:
            return start, end
        elif self.layout == "element":
            rest = _REST_OF_ELEMENT.match(text, end)
        elif self.layout == "colon" and self.is_setting:
            rest = _REST_OF_LINE.match(text, end)
        return start, rest.end() if rest else end


def _rest_of_block(text: str, at: int, indent: str) -> re.Match[str] | None:
    line = r"(?:(?!\\+n)[^\n])*+"
    return re.compile(rf"{line}(?:{_NEWLINE}[ \t]{{{len(indent)}}}{line})*+").match(text, at)


def labelled_values(text: str, folded: str) -> Iterator[Span]:
    """`folded` is the text in lower case, with each character at its index."""
    for needle, pattern in _LABELS.items():
        at = folded.find(needle)
        while at >= 0:
            resume = at + len(needle)
            label = pattern.match(text, at)
            if label and (found := _QUOTED.match(text, label.end()) or _BARE.match(text, label.end())):
                candidate = _Candidate(label, found)
                if candidate.is_credential():
                    yield (span := candidate.span())
                    resume = span[1]
                else:
                    # A short value may hold a label of its own, as in `secret: secret=...`.
                    resume = max(resume, found.end() - _BEFORE_CHARS)
            at = folded.find(needle, resume)


def is_labelled(name: str, value: str) -> bool:
    """Whether a value is a credential, going by the name that a structure has for it."""
    lead = f"{name[-_BEFORE_CHARS:]}: "
    text = lead + json.dumps(value.strip()[: kinds.READ_CHARS])
    return any(start == len(lead) + 1 for start, _ in labelled_values(text, fold(text)))


def fold(text: str) -> str:
    """Unlike `str.lower`, this keeps every character at its index."""
    return text.encode("ascii", "replace").lower().decode()
