"""The key `secret_keys`, from which each purpose derives keys of its own. The first writes, and all read."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import AfterValidator, SecretStr

from app.domain.errors import StartupError

SECRET_KEY_VARIABLE = "INQUEST_SECRET_KEY"

_SHORTEST_KEY = 32
_DERIVED_BYTES = 32
_NONCE_BYTES = 12


def _usable(key: SecretStr) -> SecretStr:
    # A mounted file often ends with a newline.
    text = key.get_secret_value().strip()
    if len(text) < _SHORTEST_KEY or not text.isprintable():
        raise ValueError(f"must be at least {_SHORTEST_KEY} printable characters; make one with `openssl rand -hex 32`")
    return SecretStr(text)


def _with_key_from_environment(keys: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
    """The variable's key comes after the file's, so that the file decides which one writes."""
    if SECRET_KEY_VARIABLE not in os.environ:
        return keys
    try:
        key = _usable(SecretStr(os.environ[SECRET_KEY_VARIABLE]))
    except ValueError as error:
        raise StartupError(f"{SECRET_KEY_VARIABLE} {error}") from None
    return keys if key in keys else (*keys, key)


SecretKeys = Annotated[
    tuple[Annotated[SecretStr, AfterValidator(_usable)], ...], AfterValidator(_with_key_from_environment)
]


def derived_keys(keys: Sequence[SecretStr], purpose: str) -> list[bytes]:
    """One for each key, in their order. What was signed or encrypted for one purpose is of no use for another."""
    info = f"inquest/{purpose}".encode()
    return [HKDF(SHA256(), _DERIVED_BYTES, salt=None, info=info).derive(k.get_secret_value().encode()) for k in keys]


class Unsealable(Exception):
    """None of the keys opens the value, or it was sealed for something else."""


class Sealer:
    """Encrypts with AES-256-GCM. A value opens only with the `binding` that it was sealed with."""

    def __init__(self, keys: Sequence[SecretStr], purpose: str) -> None:
        self._ciphers = [AESGCM(key) for key in derived_keys(keys, purpose)]

    def seal(self, plain: bytes, binding: Sequence[str]) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, plain, orjson.dumps(binding))

    def unseal(self, sealed: bytes, binding: Sequence[str]) -> bytes:
        return self._opened(sealed, binding)[1]

    def resealed(self, sealed: bytes, binding: Sequence[str]) -> bytes | None:
        """The value under the first key, or None if it already is."""
        position, plain = self._opened(sealed, binding)
        return self.seal(plain, binding) if position else None

    def _opened(self, sealed: bytes, binding: Sequence[str]) -> tuple[int, bytes]:
        for position, cipher in enumerate(self._ciphers):
            with suppress(InvalidTag, ValueError):
                return position, cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], orjson.dumps(binding))
        raise Unsealable
