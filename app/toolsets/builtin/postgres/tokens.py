"""SQL as Postgres's own scanner splits it, so that no string or comment is taken for code."""

import string
from dataclasses import dataclass

import postgast
from postgast import pg_query_pb2 as sql

from app.tools.tool import InvalidArguments

# Postgres folds no other letters.
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NAME_BYTES = 63


@dataclass(frozen=True)
class Token:
    """A keyword, name, constant or mark."""

    text: str
    # What a keyword or an identifier is called in the catalogue.
    name: str | None
    # Where it ends, in bytes.
    end: int


def tokens_of(text: str) -> list[Token]:
    """Without comments. Raises InvalidArguments."""
    if "\0" in text:
        raise InvalidArguments("SQL cannot hold a NUL character")
    try:
        scanned, source = postgast.scan(text).tokens, text.encode()
    except (postgast.PgQueryError, UnicodeError) as error:
        raise InvalidArguments(f"this is not valid SQL: {error}") from None
    tokens = []
    for token in scanned:
        if token.token == sql.UIDENT:
            raise InvalidArguments('write names plainly, without U&"..." escapes')
        if token.token not in (sql.SQL_COMMENT, sql.C_COMMENT):
            word = source[token.start : token.end].decode(errors="replace")
            is_name = token.token == sql.IDENT or token.keyword_kind != sql.NO_KEYWORD
            tokens.append(Token(word, _name(word) if is_name else None, token.end))
    return tokens


def _name(word: str) -> str:
    name = word[1:-1].replace('""', '"') if word.startswith('"') else word.translate(_FOLD)
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")


def called_names(tokens: list[Token]) -> frozenset[str]:
    """Errs towards more. `(argument).function` is a call too."""
    marks = ["", *(token.text for token in tokens), ""]
    around = zip(marks, tokens, marks[2:], strict=False)
    return frozenset(token.name for before, token, after in around if token.name and (before == "." or after == "("))


def quoted(*parts: str) -> str:
    """A name as SQL, from its schema, if any, and its own."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts if part)
