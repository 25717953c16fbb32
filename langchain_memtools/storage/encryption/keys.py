"""A store's keys, and the stored form of what they encrypt.

The cipher is AES-SIV (RFC 5297). It has no nonce, so equal text in the same place is stored equal, which back ends
rely on to tell a repeated write from a change. A ciphertext names its key and is valid only in its own place.
"""

import base64
import re
from collections.abc import Sequence
from typing import TypeAlias

from langchain_memtools.errors import Conflict, InvalidInput, needs_extra

EncryptionKey: TypeAlias = str | bytes | Sequence[str | bytes]
Context: TypeAlias = tuple[str, ...]  # where a value is stored, starting with its user

# A ciphertext begins with this and its key's id. Plain text is JSON, and never does.
_MARK = b"\xe9\xed\xf1AES"
_TEXT_MARK = base64.b64encode(_MARK).decode()
_HEADER = len(_MARK) + 6  # a whole number of base64 groups, and of 32-bit search terms
_KEY = re.compile(rb"[A-Za-z0-9_-]{43}=?")


def is_encrypted(stored: str) -> bool:
    return stored.startswith(_TEXT_MARK)


def missing_key(key_id: str | None = None) -> Conflict:
    if key_id is None:
        return Conflict(
            "This store is encrypted, and no key was given. Pass encryption_key= to MemoryStore, or set "
            "MEMTOOLS_ENCRYPTION_KEY for the memtools command."
        )
    return Conflict(
        f"Wrong encryption_key: this store holds data under another key, whose id is {key_id}. To change keys, give "
        "both, newest first, until encrypt() has run."
    )


def _decoded(key: object, name: str) -> bytes:
    text = key.encode(errors="replace") if isinstance(key, str) else key
    if not (isinstance(text, bytes) and _KEY.fullmatch(text := text.strip())):
        raise InvalidInput(
            f"{name} must be 32 random bytes as URL-safe base64. Make one with: "
            'python -c "import secrets; print(secrets.token_urlsafe(32))"'
        )
    return base64.urlsafe_b64decode(text[:43] + b"=")


class Keyring:
    """Encrypts with the first key and decrypts with any. What is empty, or not yet encrypted, is read as it is."""

    def __init__(self, keys: EncryptionKey) -> None:
        with needs_extra("encryption"):
            from cryptography.exceptions import InvalidTag
            from cryptography.hazmat.primitives.ciphers.aead import AESSIV
            from cryptography.hazmat.primitives.hashes import SHA256
            from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        if isinstance(keys, list | tuple) and keys:
            secrets = [_decoded(key, f"encryption_key[{place}]") for place, key in enumerate(keys)]
        else:
            secrets = [_decoded(keys, "encryption_key")]
        derived = [HKDF(SHA256(), 70, None, b"langchain-memtools AES-SIV").derive(secret) for secret in secrets]
        self._ciphers = {_MARK + one[64:]: AESSIV(one[:64]) for one in derived}
        self._newest = next(iter(self._ciphers))
        self._invalid = InvalidTag
        self.ids = [header[len(_MARK) :].hex() for header in self._ciphers]

    def encrypt_bytes(self, plain: bytes, context: Context) -> bytes:
        return plain and self._newest + self._ciphers[self._newest].encrypt(plain, ["\0".join(context).encode()])

    def decrypt_bytes(self, stored: bytes, context: Context) -> bytes:
        if not stored.startswith(_MARK):
            return stored
        if (cipher := self._ciphers.get(stored[:_HEADER])) is None:
            raise missing_key(stored[len(_MARK) : _HEADER].hex())
        try:
            return cipher.decrypt(stored[_HEADER:], ["\0".join(context).encode()])
        except self._invalid:
            raise _damaged(context) from None

    def encrypt(self, plain: str, context: Context) -> str:
        return base64.b64encode(self.encrypt_bytes(plain.encode(), context)).decode()

    def decrypt(self, stored: str, context: Context) -> str:
        if not is_encrypted(stored):
            return stored
        try:
            return self.decrypt_bytes(base64.b64decode(stored), context).decode()
        except ValueError:
            raise _damaged(context) from None

    def renewed(self, stored: str, context: Context) -> str:
        """The same text under the first key."""
        return self.encrypt(self.decrypt(stored, context), context)


def _damaged(context: Context) -> Conflict:
    return Conflict(f"The encrypted value at {context!r} was changed in the database, or copied from another place.")
