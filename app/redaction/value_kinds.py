"""Tells apart what may follow a credential's label: a placeholder, words, an error's cause, or a generated value.

Each test reads a bounded length.
"""

import re

READ_CHARS = 200
_DIAGNOSTIC_CHARS = 80

_PLACEHOLDER = re.compile(
    r"(?i)(?:true|false|null|nil|none|yes|no|on|off|undefined|required|optional|string|redacted|hidden|\W+)\W*$"
    r"|<(?:[a-z _-]++(?:>|$)|set to )|[\[(][a-z _-]*+(?:[\])]|$)|\(?\d+ bytes|\{[{%]|\{\w*+(?:\}|:|$)|=+(?:\s|$)"
    r"|\$[{(]|(?-i:\$[A-Z_]+$)|%[sv(]|/(?:etc|var|run|mnt|home|opt)/|--|\$\d+\W*$|arn:aws|https?://[^@]*$"
    # Code, as in a traceback, and a nested object.
    r"""|(?:[a-z]++[._])++[a-z]++[(\[]|getenv\(|process\.env|(?-i:(?:[A-Z][a-z]{2,}+){2,}\()|\[?\{\\*["']|\[\{"""
)
# Words in any case style, the names with digits that errors hold, and codes such as ORA-01017.
_WORDS = re.compile(
    r"(?:(?i:x509|oauth2|http2|[su]3|ec2|k8s|base64|pkcs\d{1,2}|asn1|utf-?8|sha\d{1,3}|ed25519|psycopg2|boto3|urllib3)"
    r"|[A-Z]{1,8}[-\[]?\d{4,8}\]?(?=:|$)|(?<![0-9])[45]\d\d(?=[A-Z_]|:|$)(?<![a-z]\d{3}$)"
    r"|[A-Z]?[a-z]{3,}+|[A-Z][a-z]{2}|[A-Z]{2,}(?![a-z])|(?<![A-Za-z])[A-Za-z]{1,2}(?![A-Za-z])"
    r"|No|Is|In|To|Of|Or|Be|By|On|At|Id|Up|[._/'-]|::)++[.:!?()\]]*"
)
_NUMBER = re.compile(r"\d{1,4}\W*")
_TROUBLE = (
    r"err|exception|fail|fatal|denied|invalid|unable|cannot|can't|could ?n[o']t|expired|time[d ]*out|unauth|forbidden"
    r"|missing|refused|exceeded|unavailable|unknown|unexpected|incorrect|mismatch|malformed|revoked|rejected|empty"
    r"|not[ _]?(?:found|set|valid|allowed|provided|configured|authori)|no[ _]?such|too (?:short|long|many|weak)"
    r"|must |required|unset|wrong|\beof\b|(?-i:\bE[A-Z]{4,12}\b)"
)
_TELLS_OF_TROUBLE = re.compile(f"(?i){_TROUBLE}")
_COMPLAINT = re.compile(rf"(?i)(?:[a-z0-9]++:? ){{0,3}}(?:{_TROUBLE})")
_THROWN = re.compile(r"[\w.]+(?:Exception|Error)\b|(?:invalid|unauthorized|expired)_(?:client|grant|request|token)\b")
_DIAGNOSTIC = re.compile(
    r"(?:[\w.]*[a-z\d](?:Exception|Error)\d?|HTTP[/\d.]+|(?:status|code)=\w{1,20}|\d\d[0-9A-Z]\d\d"
    r"|[a-z\d-]+(?:\.[a-z\d-]+)+:\d{2,5})[.:]?"
)
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_CHANGE_OF_CLASS = re.compile(r"(?<=[a-z])[A-Z0-9]|(?<=[A-Z])[0-9]|(?<=[0-9])[A-Za-z]")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12}")
_MEASURE = re.compile(r"(?:[\d.:/+TZ-]|[smhdy]|[KMG]i?B?)++")


def is_placeholder(value: str) -> bool:
    """Such as `null`, `***`, `${NAME}` or a file's path."""
    return bool(_PLACEHOLDER.match(value[:READ_CHARS]))


def is_words(value: str) -> bool:
    return len(value) <= READ_CHARS and bool(_WORDS.fullmatch(value) or _NUMBER.fullmatch(value))


def is_measure(value: str) -> bool:
    """A count, a time, an age or a size."""
    return bool(_MEASURE.fullmatch(value[:READ_CHARS]))


def tells_of_trouble(text: str) -> bool:
    return bool(_TELLS_OF_TROUBLE.search(text[:READ_CHARS]))


def is_complaint(value: str) -> bool:
    """Such as `must be 8 characters` or `AccessDeniedException`, which says what is wrong with a credential."""
    value = value[:READ_CHARS]
    first, space, _ = value.partition(" ")
    return is_words(first) and bool(_THROWN.match(first) or (space and _COMPLAINT.match(value)))


def is_diagnostic(value: str) -> bool:
    """An exception's name, a status, or the address that could not be reached."""
    return len(value) <= _DIAGNOSTIC_CHARS and bool(_DIAGNOSTIC.fullmatch(value))


def looks_random(value: str) -> bool:
    """Long and unbroken, as the name of a Kubernetes object is not."""
    value = value[:READ_CHARS]
    is_mixed = any(map(str.isdigit, value)) or not (value.islower() or value.isupper())
    is_uuid = len(value) == 36 and value.count("-") == 4
    is_long = len(value) >= 16 and (is_uuid or bool(_LONG_RUN.search(value)))
    return is_long and is_mixed and " " not in value


def looks_generated(value: str) -> bool:
    """Capitals, small letters and digits keep changing places, as in no word, name or hexadecimal id."""
    value = value[:READ_CHARS]
    runs = (run for run in _RUN.findall(value) if not (run.islower() or run.isupper()))
    return any(len(_CHANGE_OF_CLASS.findall(run)) >= 3 for run in runs) and " " not in value and not is_words(value)
