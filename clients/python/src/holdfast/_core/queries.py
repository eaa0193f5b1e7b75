"""Who holds a lock, and who leads."""

import math
from dataclasses import dataclass
from typing import Any

from holdfast._core.call import Call, complete
from holdfast._core.options import check_type
from holdfast._core.owner import Owner
from holdfast._core.replies import value_of
from holdfast._core.runtime import Key
from holdfast._core.session import Session
from holdfast._core.terms import Terms, Words
from holdfast._core.wait import Wait

_MOST_HOLDERS = 100_000


@dataclass(frozen=True)
class Holder:
    """Somebody's grant, as the server saw it. `ttl` is in seconds."""

    owner: str
    token: int
    ttl: float


def terms_of(name: Key, retry_for: float) -> Terms:
    check_type("name", name, Key, "a str or bytes")
    return Terms((name,), {"retry_for": retry_for})


async def is_locked(session: Session, terms: Terms) -> bool:
    return any(info[b"holder-count"] for info in await _infos(session, terms, 1))


async def holders(session: Session, terms: Terms) -> list[Holder]:
    (info,) = await _infos(session, terms, _MOST_HOLDERS)
    entries = map(_fields, info[b"holders"])
    # An entry with no holds is what is left of a minimum hold.
    return [_holder(e[b"token"], e[b"owner"], e[b"ttl-ms"]) for e in entries if e[b"holds"]]


class Watch(Wait):
    """Follows the oldest holder of a key."""

    _seen: int | None = None

    def __init__(self, session: Session, terms: Terms) -> None:
        (key,) = terms.keys
        super().__init__(Owner(session, terms, ""), key, (b"LOCK.OBSERVE", key))

    def words(self) -> Words:
        return (*super().words(), b"SEEN", self._seen or 0) if self.slice else self._words

    async def next(self) -> Holder | None:
        """Return the present state at first, and then each change, through any outage."""
        while True:
            while not await self.attempt_slice(0 if self._seen is None else math.inf):
                await self.prepare_resend()
            token, *rest = value_of(self.reply)
            if token != self._seen:
                self._seen, self.deadline = token, math.inf
                return _holder(token, *rest) if token else None


async def _infos(session: Session, terms: Terms, count: int) -> list[dict[bytes, Any]]:
    nobody = Owner(session, terms, "")
    calls = [Call(nobody, key, (b"LOCK.INFO", key, b"COUNT", count)) for key in terms.keys]
    return [_fields(value_of(reply)) for reply in await complete(calls)]


def _fields(reply: Any) -> dict[bytes, Any]:
    """Read a map, which RESP2 flattens into an array."""
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _holder(token: int, owner: bytes, ttl_ms: int) -> Holder:
    return Holder(owner.decode(errors="backslashreplace"), token, ttl_ms / 1000)
