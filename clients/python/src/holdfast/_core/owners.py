"""Stops two pieces of work in this process from using one owner on one key.

The server would take the second request for a resend of the first, and let both in.
"""

import threading
import weakref

from holdfast._core.options import Options
from holdfast._core.runtime import Key
from holdfast.errors import LockError


class OwnerClaims:
    """Who uses each owner that a caller chose. A claim ends when its claimant is collected."""

    def __init__(self) -> None:
        self._claims: weakref.WeakValueDictionary[tuple[Key, Key], object]
        self._claims = weakref.WeakValueDictionary()
        self._mutex = threading.RLock()

    def claim(self, options: Options, claimant: object) -> None:
        if options.owner is None:
            return
        names = [(key, options.owner) for key in options.keys]
        with self._mutex:
            if any(name in self._claims for name in names):
                raise LockError(
                    f"owner {options.owner!r} already holds or awaits lock {options.title}: "
                    "each piece of work needs an owner of its own"
                )
            self._claims.update(dict.fromkeys(names, claimant))

    def drop(self, options: Options, claimant: object) -> None:
        if options.owner is None:
            return
        with self._mutex:
            for key in options.keys:
                if self._claims.get((key, options.owner)) is claimant:
                    del self._claims[key, options.owner]
