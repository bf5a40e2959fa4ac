"""Tells what a file is from its first bytes. Its name and its declared type count only where those say nothing."""

import codecs
import mimetypes
import re
from dataclasses import dataclass
from email.message import Message
from pathlib import PurePosixPath

HEAD_BYTES = 16_384
UNKNOWN_TYPE = "application/octet-stream"
PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"%PDF-\d",
    "application/gzip": rb"\x1f\x8b\x08",
    "application/zip": rb"PK\x03\x04",
}
SIGNED_TYPES = frozenset(_SIGNATURES)
# Python 3.11 does not know these.
_SUFFIXES = {"application/gzip": ".gz", "image/webp": ".webp"}
# UTF-32's little-endian mark begins like UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Python has codecs of these names, but they are no character sets, and some take quadratic time.
_NO_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7")
_MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9.+_-]{0,63}/[a-z0-9][a-z0-9.+_-]{0,127}")
_ODD = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_MOST_ODD_SHARE = 0.1
# So many odd characters say nothing, however short the text.
_FEW_ODD = 2
_DECLARED_CHARS = 500


@dataclass(frozen=True)
class Kind:
    media_type: str
    # None if it is not text.
    encoding: str | None


def kind_of(head: bytes, name: str = "", declared: str | None = None) -> Kind:
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return Kind(media_type, None)
    header = Message()
    header["Content-Type"] = " ".join((declared or "")[:_DECLARED_CHARS].encode("ascii", "replace").decode().split())
    suffix = PurePosixPath(name).suffix.lower()
    claims = (
        (declared or "").partition(";")[0].strip().lower(),
        "text/plain" if suffix == ".log" else mimetypes.types_map.get(suffix, ""),
    )
    usable = (claim for claim in claims if _MEDIA_TYPE.fullmatch(claim) and claim not in (UNKNOWN_TYPE, *SIGNED_TYPES))
    claimed = next(usable, "")
    marked = next((encoding for mark, encoding in _MARKS if head.startswith(mark)), None)
    encoding = marked or _known(header.get_content_charset(), head) or "utf-8"
    text = head.decode(encoding, "replace")
    # A log that was rotated under its writer, or a list from `find -print0`, is text with NULs in it.
    nuls = 0 if claimed.startswith("text/") else text.count("\x00")
    is_text = len(_ODD.findall(text)) + nuls <= max(len(text) * _MOST_ODD_SHARE, 0 if nuls else _FEW_ODD)
    return Kind(claimed or "text/plain", encoding) if is_text else Kind(claimed or UNKNOWN_TYPE, None)


def name_for(stem: str, media_type: str) -> str:
    """For a file that came with no name."""
    return stem + (_SUFFIXES.get(media_type) or mimetypes.guess_extension(media_type) or "")


def _known(charset: str | None, head: bytes) -> str | None:
    try:
        if not charset or (name := codecs.lookup(charset).name) in _NO_CHARSETS:
            return None
        # The first refuses a codec that gives no text, and the second UTF-16 without its mark.
        b"a".decode(name, "replace")
        codecs.getincrementaldecoder(name)("replace").decode(head)
    except (LookupError, ValueError):
        return None
    return name
