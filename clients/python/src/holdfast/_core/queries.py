"""Who holds a lock, and who leads."""

import time
from dataclasses import dataclass

from holdfast._core import commands
from holdfast._core.exchange import PROBE_PERIOD
from holdfast._core.options import Options
from holdfast._core.replies import fields
from holdfast._core.session import Session
from holdfast._core.site import Site

_MOST_HOLDERS = 100_000


@dataclass(frozen=True)
class Holder:
    """Somebody's grant, as the server saw it."""

    owner: str
    token: int
    ttl: float


def _holder(owner: bytes, token: int, ttl_ms: int) -> Holder:
    return Holder(owner.decode(errors="backslashreplace"), token, ttl_ms / 1000)


async def is_locked(site: Site, options: Options) -> bool:
    batch = [commands.info(key, b"COUNT", 1) for key in options.keys]
    answers = await Session(site, options).call(batch)
    return any(fields(answer.value())[b"holder-count"] for answer in answers)


async def holders(site: Site, options: Options) -> list[Holder]:
    request = commands.info(options.keys[0], b"COUNT", _MOST_HOLDERS)
    (answer,) = await Session(site, options).call([request])
    entries = map(fields, fields(answer.value())[b"holders"])
    # An entry with no holds is what is left of a minimum hold.
    return [_holder(e[b"owner"], e[b"token"], e[b"ttl-ms"]) for e in entries if e[b"holds"]]


class Watch:
    """Follows the oldest holder of a key."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._seen: int | None = None

    async def next(self, site: Site) -> Holder | None:
        """Return the present state at first, and then each change, through any outage."""
        key = self._options.keys[0]
        while True:
            if self._seen is None:
                request, deadline = commands.observe(key), None
            else:
                # In slices, so that a silent connection or a replaced primary is noticed.
                request = commands.observe(key, self._seen, time.monotonic() + PROBE_PERIOD)
                deadline = float("inf")
            (answer,) = await Session(site, self._options).call([request], deadline=deadline)
            token, owner, ttl_ms = answer.value()
            if token != self._seen:
                self._seen = token
                return _holder(owner, token, ttl_ms) if token else None
            site.topology.doubt(if_older_than=PROBE_PERIOD / 2)
