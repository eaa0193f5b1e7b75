"""`Lock` for threads."""

from typing import Any, Self

import redis

from holdfast._blocking.runtime import BlockingRuntime, Client, run
from holdfast._core import url as urls
from holdfast._core.lock import BaseLock


def from_url(url: str, **settings: Any) -> redis.Redis:
    """Like `redis.Redis.from_url`, but a bad URL's error never quotes the password."""
    return redis.Redis.from_url(urls.checked(url), **settings)


class Lock(BaseLock[Client]):
    """A reentrant lock that belongs to the thread which acquired it, like `threading.RLock`."""

    def _runtime_for(self, client: Client) -> BlockingRuntime:
        if not isinstance(client, Client):
            kind = f"{type(client).__module__}.{type(client).__name__}"
            raise TypeError(f"holdfast.Lock needs a redis.Redis or RedisCluster, not {kind}")
        return BlockingRuntime(client)

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        """Take the lock or add a hold; False if busy. `timeout` overrides `wait`; -1 is endless."""
        return run(self._acquire(self._runtime.caller(), blocking, timeout))

    def release(self) -> None:
        """Take one hold away. Raise `LockLostError` if the grant had been lost."""
        run(self._release(self._runtime.caller()))

    def renew(self, lease: float | None = None) -> None:
        """Make the grant last at least `lease` from now. This never re-acquires."""
        run(self._renew(self._runtime.caller(), lease))

    def downgrade(self) -> None:
        """Become a shared holder, with the same token."""
        run(self._downgrade(self._runtime.caller()))

    def locked(self) -> bool:
        """Ask the server whether anybody holds any of the keys."""
        return run(self._locked())

    def owned(self) -> bool:
        """Ask the server whether this thread's grant still lives."""
        return run(self._owned(self._runtime.caller()))

    def __enter__(self) -> Self:
        run(self._enter())
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        run(self._exit(failure))
