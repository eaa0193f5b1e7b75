"""Work that is done in batches, by as few threads or tasks as will do."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

from holdfast._core.runtime import Runtime, Work

# No item hears of its result before its whole batch is done.
_LARGEST = 100


class Batches:
    """Items wait in lanes, and a lane that is stuck holds no other up.

    Invariant: a lane is in the map exactly while it has a worker, and it never has two.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lanes: dict[Hashable, list[Any]] = {}
        self._mutex = threading.RLock()

    def add(self, lane: Hashable, item: Any, handle: Callable[[list[Any]], Work[None]]) -> None:
        """`handle` is the same for all of a lane's items, and raises nothing."""
        with self._mutex:
            has_worker = lane in self._lanes
            self._lanes.setdefault(lane, []).append(item)
        if not has_worker:
            self._runtime.spawn(lambda: self._work(lane, handle))

    async def _work(self, lane: Hashable, handle: Callable[[list[Any]], Work[None]]) -> None:
        while True:
            with self._mutex:
                items = self._lanes[lane]
                if not items:
                    del self._lanes[lane]
                    return
                batch, items[:] = items[:_LARGEST], items[_LARGEST:]
            await handle(batch)
