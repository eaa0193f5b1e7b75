"""A grant as text, in the form that every Holdfast client reads."""

import base64
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from holdfast._core.options import check_type
from holdfast._core.runtime import Key

_NAME = r"(?:[\w-]{4})*(?:[\w-]{2,3})?"
_NUMBER = r"[1-9]\d{0,15}"
_FORM = re.compile(rf"holdfast1:{_NUMBER}:{_NAME}(?::{_NAME}:{_NUMBER})+", re.ASCII)


class ExportedGrant(NamedTuple):
    lease: float
    owner: Key
    tokens: Mapping[Key, int]

    def write(self, encoder: Any) -> str:
        def spell(name: Key) -> str:
            return base64.urlsafe_b64encode(encoder.encode(name)).decode().rstrip("=")

        pairs = (f"{spell(key)}:{token}" for key, token in self.tokens.items())
        return ":".join(["holdfast1", str(round(self.lease * 1000)), spell(self.owner), *pairs])

    @classmethod
    def read(cls, encoder: Any, text: str) -> Self:
        def name(spelled: str) -> Key:
            raw = base64.urlsafe_b64decode(spelled + "==")
            try:
                return raw.decode(encoder.encoding)
            except UnicodeDecodeError:
                return raw

        check_type("text", text, str, "the str that export() returned")
        if not _FORM.fullmatch(text):
            raise ValueError("text is no exported grant, like holdfast1:LEASE-MS:OWNER:KEY:TOKEN")
        _, lease_ms, owner, *pairs = text.split(":")
        tokens = {name(key): int(token) for key, token in zip(pairs[::2], pairs[1::2], strict=True)}
        return cls(int(lease_ms) / 1000, name(owner), tokens)
