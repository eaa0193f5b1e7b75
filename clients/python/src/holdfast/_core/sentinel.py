"""A primary that Sentinels name. Each new connection asks them for it."""

import copy
from typing import Any

from redis.sentinel import MasterNotFoundError

from holdfast._core.connection import PATIENCE, Address, Connection
from holdfast._core.failures import unwrapped
from holdfast._core.replies import FAILURES, code_of
from holdfast._core.router import Router, empty_copy, settings_of
from holdfast._core.runtime import Runtime, finish


class SentinelRouter(Router):
    """redis-py's own search waits for a silent Sentinel, and stays with one that is cut off."""

    def __init__(self, runtime: Runtime, pool: Any) -> None:
        super().__init__(runtime, pool)
        self._primary: Address = None
        # The positions of the Sentinel that named it, and of the one to ask first.
        self._informant = self._first = 0

    def doubt(self, address: Address) -> None:
        self._first = self._informant + 1

    async def connect(self, address: Address, seconds: float, **changes: Any) -> Connection:
        # The connection is of the application's class, and asks this for the primary.
        finder = self._finder(is_master=True)
        finder.get_master_address = self._runtime.for_library(self._find_primary)
        connection = await super().connect(None, seconds, connection_pool=finder, **changes)
        # Or it would report READONLY and UNBLOCKED as a broken connection.
        finder.is_master = False
        return connection

    def _finder(self, *, is_master: bool) -> Any:
        finder = empty_copy(getattr(self._pool, "proxy", self._pool))
        finder.is_master = is_master
        return finder

    async def _find_primary(self) -> Address:
        sentinels, first = list(self._pool.sentinel_manager.sentinels), self._first
        failures: list[Exception] = []
        for turn in range(first, first + len(sentinels)):
            try:
                share = max(PATIENCE / len(sentinels), 0.5)
                self._primary = await self._ask(sentinels[turn % len(sentinels)], share)
            except FAILURES as error:
                failures.append(error)
            else:
                self._informant = self._first = turn
                break
        if self._primary is not None:
            return self._primary
        if failures and all(code_of(error) in ("NOAUTH", "NOPERM") for error in failures):
            raise failures[-1]
        raise MasterNotFoundError(f"no Sentinel named a primary: {'; '.join(map(str, failures))}")

    async def _ask(self, sentinel: Any, seconds: float) -> Any:
        """Have the application's `Sentinel` judge the answer of this one."""
        pool = sentinel.connection_pool
        settings = settings_of(pool, seconds)
        brief = type(pool)(connection_class=pool.connection_class, **settings)
        asked, finder = type(sentinel)(connection_pool=brief), self._finder(is_master=False)
        finder.sentinel_manager = copy.copy(finder.sentinel_manager)
        finder.sentinel_manager.sentinels = [asked]
        try:
            # First by itself, because the search hides the kind of a failure.
            await finish(asked.sentinel_masters())
            return await finish(finder.get_master_address())
        except Exception as error:
            if type(error).__name__ != MasterNotFoundError.__name__:
                raise unwrapped(error) from None
        finally:
            await finish(brief.disconnect())
        # Unlike redis-py's, this quotes no settings, among which is the password.
        raise MasterNotFoundError(f"{settings['host']}:{settings['port']} has none by that name")
