"""A grant as text, in the form that every Holdfast client reads."""

import base64
import re
from collections.abc import Mapping
from typing import Any

from holdfast._core.options import milliseconds
from holdfast._core.runtime import Key

_NAME = r"(?:[\w-]{4})*(?:[\w-]{2,3})?"
_NUMBER = r"[1-9]\d{0,15}"
_FORM = re.compile(rf"holdfast1:{_NUMBER}:{_NAME}(?::{_NAME}:{_NUMBER})+", re.ASCII)


def write(encoder: Any, lease: float, owner: Key, tokens: Mapping[Key, int]) -> str:
    def spell(name: Key) -> str:
        return base64.urlsafe_b64encode(encoder.encode(name)).decode().rstrip("=")

    pairs = (f"{spell(key)}:{token}" for key, token in tokens.items())
    return ":".join(["holdfast1", str(milliseconds(lease)), spell(owner), *pairs])


def read(encoder: Any, text: str) -> tuple[float, Key, dict[Key, int]]:
    """Return the lease, the owner, and the token of each key."""

    def name(spelled: str) -> Key:
        raw = base64.urlsafe_b64decode(spelled + "==")
        try:
            return raw.decode(encoder.encoding)
        except UnicodeDecodeError:
            return raw

    if not _FORM.fullmatch(text):
        raise ValueError("not an exported grant: expected holdfast1:LEASE-MS:OWNER:KEY:TOKEN")
    _, lease_ms, owner, *pairs = text.split(":")
    tokens = {name(key): int(token) for key, token in zip(pairs[::2], pairs[1::2], strict=True)}
    return int(lease_ms) / 1000, name(owner), tokens
