"""A call that blocks. It goes in slices, so that a silent connection is noticed."""

import math
import time

from holdfast._core.call import Call
from holdfast._core.terms import Words

_SLICE = 2.0
_SHORTEST_SLICE = 0.05
# How long a waiter's place holds others back between two slices.
KEEP = 1.0


class Wait(Call):
    is_last_slice = False
    _is_newcomer = True

    def words(self) -> Words:
        return (*self._words, b"WAIT", math.ceil(self.slice * 1000)) if self.slice else self._words

    async def attempt_slice(self, until: float) -> bool:
        waits = self._session.waits
        try:
            # The lock may be free, so the first request does not queue behind a crowd.
            has_turn = await waits.enter(None, self, 0 if self._is_newcomer else until)
            load, left = waits.size(None) / waits.width, max(until - time.monotonic(), 0)
            # A crowd takes turns, in slices so short that each is back while its place is kept.
            longest = _SLICE if load <= 1 else max(0.8 * KEEP / load, _SHORTEST_SLICE)
            self.slice = min(left, longest) if has_turn else 0
            self.is_last_slice, self._is_newcomer = self.slice == left, False
            if not has_turn:
                waits.leave(None, self)
            return await self.attempt()
        finally:
            waits.leave(None, self)
