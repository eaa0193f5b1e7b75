"""Frees an owner's keys: at once, or else in the background."""

import math
import time
from collections.abc import Mapping

from holdfast._core.call import Call, attempt_each, complete
from holdfast._core.events import log
from holdfast._core.owner import Owner
from holdfast._core.replies import FAILURES, describe, is_gone
from holdfast._core.runtime import Key
from holdfast._core.terms import Words

# How long the server refuses an acquire that was delayed. TCP has given up on it by then.
_BAR_MS = 120_000
# How long a release that nobody waits for is resent. A stopped server may run an acquire that late.
_RESEND_FOR = 600
_RESEND_EVERY = 0.25
# The patience of a caller who has been cancelled, or who has other news to pass on.
_BRIEF = 0.5


class _KeyRelease(Call):
    def __init__(self, owner: Owner, key: Key, token: int | None, not_before: float) -> None:
        super().__init__(owner, key, (b"LOCK.RELEASE", key, owner.name, b"HOLDS", b"0"))
        self._token = token
        self._not_before = not_before

    def words(self) -> Words:
        words = self._words if self._token is None else (*self._words, b"TOKEN", self._token)
        if (left := self._not_before - time.monotonic()) > 0:
            words += (b"AFTER", math.ceil(left * 1000))
        # With no token, a copy that arrived late would end this owner's next grant.
        if self.owner.must_bar or (self.unanswered and self._token is None):
            words += (b"BAR", _BAR_MS)
        return words


class Release:
    """With no token, it ends the owner's wait as well as any grant that it has."""

    _is_resending = False

    def __init__(self, owner: Owner, tokens: Mapping[Key, int | None], not_before: float = 0):
        self._owner = owner
        self.calls = [_KeyRelease(owner, key, token, not_before) for key, token in tokens.items()]

    async def run(self) -> Exception | None:
        """Wait until it is confirmed. If the grant was gone before, return the server's reason."""
        try:
            await complete(self.calls)
        except FAILURES:
            await self.abandon(try_first=False)
            raise
        self._owner.state = "gone"
        for call in self.calls:
            if not isinstance(call.reply, Exception):
                continue
            if not is_gone(call.reply):
                raise call.reply
            if not call.may_have_run:
                return call.reply
        return None

    async def attempt(self) -> None:
        await attempt_each(self.calls, _BRIEF)

    async def abandon(self, *, try_first: bool = True) -> None:
        """Leave it to the background. A try comes first, since the process may be about to exit."""
        owner = self._owner
        try:
            if try_first and owner.state == "working":
                await self.attempt()
        finally:
            owner.state = "gone" if all(call.is_done for call in self.calls) else "leaving"
            if owner.state == "leaving":
                for call in self.calls:
                    call.deadline = time.monotonic() + _RESEND_FOR
                owner.session.runtime.watchdog.watch(self._look, 0)

    def _look(self) -> float | None:
        if not self._is_resending:
            if self._owner.state == "gone":
                return None
            self._is_resending = True
            self._owner.queue(self._resend)
        return _RESEND_EVERY

    async def _resend(self) -> None:
        """Try once, since an outage can leave more releases than there should be threads."""
        try:
            if failed := await attempt_each(self.calls):
                await failed.prepare_resend()
            else:
                self._owner.state = "gone"
        except Exception as error:
            log.warning("gave up releasing %s: %s", self._owner.terms.title, describe(error))
            self._owner.state = "gone"
        finally:
            self._is_resending = False
