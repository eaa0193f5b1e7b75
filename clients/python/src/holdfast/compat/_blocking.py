"""redis-py's `Lock` for threads, on Holdfast."""

from typing import Any

import redis.lock

from holdfast._blocking.runtime import current, guarded, run
from holdfast.compat._named import NamedGrant


class Lock(redis.lock.Lock):
    """Use it as `client.lock("k", timeout=5, lock_class=holdfast.compat.Lock)`."""

    def register_scripts(self) -> None:
        """It needs none."""

    def acquire(
        self,
        sleep: float | None = None,
        blocking: bool | None = None,
        blocking_timeout: float | None = None,
        token: str | bytes | None = None,
    ) -> bool:
        grant = self._grant()
        return guarded(grant.hold, grant.acquire, blocking, blocking_timeout, token)

    def do_acquire(self, token: str | bytes) -> bool:
        return self.acquire(blocking=False, token=token)

    def locked(self) -> bool:
        return run(self._grant().locked())

    def owned(self) -> bool:
        return run(self._grant().owned())

    def do_release(self, expected_token: str | bytes) -> None:
        run(self._grant().release(expected_token))

    def do_extend(self, additional_time: float, replace_ttl: bool) -> Any:
        return run(self._grant().renew(additional_time, "extend", add=not replace_ttl))

    def do_reacquire(self) -> Any:
        return run(self._grant().renew(self.timeout or 0, "reacquire"))

    def _grant(self) -> NamedGrant:
        return NamedGrant(self, current())
