"""Holds that belong to no thread, and questions about a lock."""

from collections.abc import Iterator
from itertools import count
from typing import Any, Self, Unpack

import redis

from holdfast._blocking.runtime import BlockingRuntime, current, guarded, run
from holdfast._core import queries
from holdfast._core.from_url import client_for
from holdfast._core.lock import BaseHold
from holdfast._core.options import Name, Settings, keys_of
from holdfast._core.queries import Holder
from holdfast._core.runtime import Key
from holdfast._core.session import session_of
from holdfast._core.terms import Terms


def from_url(url: str, **settings: Any) -> redis.Redis:
    """Make a redis-py client for a server, any node of a cluster, a Unix socket or Sentinels.

    With a cluster's node, locks reach the whole cluster, and your own commands only that node.
    With TLS, the host name is checked unless you turn that off. No `repr` shows the password.

    Args:
        url: Such as `redis://USER:PASSWORD@HOST:PORT/DATABASE`, `unix:///PATH` or
            `redis-sentinel://HOST:PORT,HOST:PORT#NAME`. Its query may have redis-py's parameters.
        settings: redis-py's, for what the URL leaves out. `ssl=True` turns TLS on.
    """
    client: redis.Redis = client_for(BlockingRuntime, redis, url, settings)
    return client


class Hold(BaseHold):
    """A hold that any thread may renew and release. If it is collected, renewal stops."""

    def release(self) -> None:
        """Give it up. Raise `LockLostError` if the grant had been lost."""
        unlock = self._unlock()
        guarded(unlock, unlock.run)

    def renew(self, lease: float | None = None) -> None:
        """Make the grant last at least `lease` from now. This never re-acquires."""
        run(self._own().renew(lease))

    def downgrade(self) -> None:
        """Become a shared holder, with the same token."""
        run(self._own().downgrade())

    def owned(self) -> bool:
        """Ask the server whether the grant still lives."""
        return self._hold.is_held and run(self._hold.is_live())

    def reenter(self, *, shared: bool | None = None) -> "Hold":
        """Add a hold to the grant: as a reader, as a writer, or by default in its present mode."""
        inner = Hold(self._hold.session)
        return guarded(inner._hold, inner._reenter, self, shared)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        # The block may have exported it.
        if self._hold.is_held:
            unlock = self._unlock()
            guarded(unlock, unlock.run, failure)


def acquire(client: Any, name: Name, **options: Unpack[Settings]) -> Hold:
    """Take a lock, or raise `NotAcquiredError` if it is still busy after `wait`."""
    hold = Hold(session_of(current(), client))
    return guarded(hold._hold, hold._acquire, Terms(keys_of(name), options))


def resume(client: Any, text: str, **options: Unpack[Settings]) -> Hold:
    """Take over a grant that was exported, or raise `LockLostError` if it has ended."""
    hold = Hold(session_of(current(), client))
    run(hold._hold.resume(text, options))
    return hold


def holders(client: Any, name: Key, *, retry_for: float = 5) -> list[Holder]:
    """Ask who holds a lock, oldest first."""
    return run(queries.holders(session_of(current(), client), queries.terms_of(name, retry_for)))


def watch(client: Any, name: Key, *, retry_for: float = 5) -> Iterator[Holder | None]:
    """Yield a lock's oldest holder, or None, now and after each change."""
    leader = queries.Watch(session_of(current(), client), queries.terms_of(name, retry_for))
    return (run(leader.next()) for _ in count())
