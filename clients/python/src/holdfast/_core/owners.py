"""Stops two pieces of work in this process from using one owner on one key.

The server would take the second request for a resend of the first, and let both in.
"""

import threading
import weakref

from holdfast._core.options import Options
from holdfast._core.runtime import Runtime
from holdfast.errors import LockError

_claims: "weakref.WeakValueDictionary[object, OwnerClaim]" = weakref.WeakValueDictionary()
_mutex = threading.Lock()


class OwnerClaim:
    """The right to use the caller's owner on a lock's keys, until dropped or collected."""

    def __init__(self, runtime: Runtime, options: Options) -> None:
        keys = () if options.owner is None else options.keys
        self._names = {(id(runtime.client), key, options.owner) for key in keys}
        with _mutex:
            if any(name in _claims for name in self._names):
                raise LockError(
                    f"owner {options.owner!r} already holds or awaits lock {options.label}: "
                    "each piece of work needs an owner of its own"
                )
            _claims.update(dict.fromkeys(self._names, self))

    def drop(self) -> None:
        with _mutex:
            while self._names:
                del _claims[self._names.pop()]
