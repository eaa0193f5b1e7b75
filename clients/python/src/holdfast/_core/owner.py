"""One piece of work, from its acquire to its release."""

import time
import uuid
from typing import Any, Literal

from holdfast._core.events import Event, Kind, log
from holdfast._core.failures import is_interruption
from holdfast._core.pool import Binding
from holdfast._core.runtime import Key
from holdfast._core.session import Session
from holdfast._core.terms import Terms
from holdfast._core.watchdog import Job
from holdfast.errors import LockError


class Owner:
    """What an acquisition, its grant and its release share."""

    # It is leaving while its release is resent in the background.
    state: Literal["working", "leaving", "gone"] = "working"
    # Whether its release must bar a copy of the acquire that may still be on its way.
    must_bar = False

    def __init__(self, session: Session, terms: Terms, name: Key | None = None) -> None:
        self.session = session
        self.terms = terms
        self.binding = Binding()
        self.name: Any = terms.owner if name is None else name
        if self.name is None:
            label = session.label if terms.label is True else terms.label
            self.name = f"{label}:{uuid.uuid4()}" if label else str(uuid.uuid4())

    async def claim(self, deadline: float) -> None:
        """Keep a name that the caller chose to one piece of work at a time in this process.

        The server would take a second acquire for a resend of the first, and let both in. And a
        release that is still being resent would end the next grant.
        """
        session, encode = self.session, self.session.encoder.encode
        names = [(encode(key), encode(self.name)) for key in self.terms.keys]
        while True:
            with session.claims_mutex:
                states = {other.state for other in map(session.claims.get, names) if other}
                if states <= {"gone"}:
                    session.claims.update(dict.fromkeys(names, self))
                    return
            if "working" in states or time.monotonic() >= deadline:
                doing = "already holds or awaits" if "working" in states else "is still releasing"
                raise LockError(
                    f"owner {self.name!r} {doing} {self.terms.title}: "
                    "each piece of work needs an owner of its own"
                )
            await session.runtime.signal().wait(0.02)

    def queue(self, job: Job) -> None:
        """For a look to call. Each kind of job has a lane to each server."""
        session = self.session
        lane = (job.__name__, session, session.router.address(self.terms.keys[0]))
        session.runtime.watchdog.queue(lane, job)

    def report(self, kind: Kind, **details: Any) -> None:
        if self.terms.on_event is not None:
            try:
                self.terms.on_event(Event(kind, self.terms.keys, self.name, **details))
            except Exception as error:
                if is_interruption(error):
                    raise
                log.exception("on_event failed for %s", self.terms.title)
