"""Holds that belong to no thread, and questions about a lock."""

from collections.abc import Iterator
from typing import Any, Self, Unpack

import redis

from holdfast._blocking.runtime import current, run, run_guarded
from holdfast._core import queries
from holdfast._core import url as urls
from holdfast._core.clients import check_client
from holdfast._core.lock import BaseHold
from holdfast._core.options import Name, Options, Settings, keys_of
from holdfast._core.queries import Holder
from holdfast._core.runtime import Key
from holdfast._core.site import Site, site_of


def site_for(client: Any) -> Site:
    check_client(client, asyncio=False)
    return site_of(current(), client)


def from_url(url: str, **settings: Any) -> redis.Redis:
    """Like `redis.Redis.from_url`, but a bad URL's error never quotes the password."""
    return redis.Redis.from_url(urls.checked(url), **settings)


class Hold(BaseHold):
    """A hold that any thread may renew and release. If it is collected, renewal stops."""

    def release(self) -> None:
        """Give it up. Raise `LockLostError` if the grant had been lost."""
        release = self._release()
        run_guarded(release, release.run())

    def renew(self, lease: float | None = None) -> None:
        """Make the grant last at least `lease` from now. This never re-acquires."""
        run(self._held().renew(lease))

    def downgrade(self) -> None:
        """Become a shared holder, with the same token."""
        run(self._held().holding.downgrade())

    def owned(self) -> bool:
        """Ask the server whether the grant still lives."""
        return self._ticket.is_held and run(self._ticket.holding.is_held())

    def reenter(self, *, shared: bool | None = None) -> "Hold":
        """Add a hold to the grant: as a reader, as a writer, or by default in its present mode."""
        inner = Hold(self._ticket.site)
        return run_guarded(inner._ticket, inner._reenter(self, shared))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        # The block may have exported it.
        if self._ticket.is_held:
            release = self._release()
            run_guarded(release, release.run(failure))


def acquire(client: Any, name: Name, **options: Unpack[Settings]) -> Hold:
    """Take a lock, or raise `NotAcquiredError` if it is still busy after `wait`."""
    hold = Hold(site_for(client))
    return run_guarded(hold._ticket, hold._acquire(Options(keys_of(name), **options)))


def resume(client: Any, text: str, **options: Unpack[Settings]) -> Hold:
    """Take over a grant that was exported, or raise `LockLostError` if it has ended."""
    return run(Hold(site_for(client))._resume(text, options))


def holders(client: Any, name: Key, *, retry_for: float = 5) -> list[Holder]:
    """Ask who holds a lock, oldest first."""
    return run(queries.holders(site_for(client), Options(keys_of([name]), retry_for=retry_for)))


def watch(client: Any, name: Key, *, retry_for: float = 5) -> Iterator[Holder | None]:
    """Yield a lock's oldest holder, or None, now and after each change."""
    leader = queries.Watch(Options(keys_of([name]), retry_for=retry_for))
    while True:
        yield run(leader.next(site_for(client)))
