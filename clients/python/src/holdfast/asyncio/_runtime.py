"""The core's runtime on asyncio."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis.asyncio
from redis.exceptions import MaxConnectionsError

from holdfast._core.endpoints import private_connection
from holdfast._core.runtime import Address, Cancel, Job, Key, T, Words

Client = redis.asyncio.Redis | redis.asyncio.RedisCluster

# The event loop keeps only weak references to its tasks.
_background: set[asyncio.Task[Any]] = set()


def _spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work, name="holdfast")
    _background.add(task)
    task.add_done_callback(_background.discard)
    return task


def _current_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    if task is None:
        raise RuntimeError("holdfast.asyncio.Lock works only inside a task")
    return task


@contextmanager
def _cancellable() -> Iterator[None]:
    """redis-py writes under `wait_for`, which in Python 3.11 can swallow a cancellation."""
    task = _current_task()
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


class _Link:
    def __init__(self, connection: Any, give_back: Callable[[Any], Any] | None = None) -> None:
        self._connection = connection
        self._give_back = give_back
        self.socket_timeout: float | None = connection.socket_timeout

    async def send(self, commands: Sequence[Words]) -> None:
        packed = self._connection.pack_commands(commands)
        with _cancellable():
            await self._connection.send_packed_command(packed, check_health=False)

    async def read(self, seconds: float) -> Any:
        try:
            async with asyncio.timeout(seconds):
                # redis-py's own timeout must never fire: it returns None, which reads as "busy".
                return await self._connection.read_response(timeout=seconds + 3600)
        except TimeoutError:
            raise redis.TimeoutError(f"no reply from the server in {seconds:.3g} s") from None
        except redis.ResponseError as error:
            return error

    async def close(self, *, reusable: bool) -> None:
        if not (reusable and self._give_back):
            await self._connection.disconnect(nowait=True)
        # A pool's release is a coroutine; a cluster node's is not.
        if self._give_back and (released := self._give_back(self._connection)):
            await released


class AsyncioRuntime:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def connect(self, key: Key, *, private: bool, address: Address | None) -> _Link:
        link = None
        try:
            with _cancellable():
                link = await self._take(key, private, address)
                await link._connection.connect()
        except BaseException:
            if link is not None:
                await link.close(reusable=False)
            raise
        return link

    async def _take(self, key: Key, private: bool, address: Address | None) -> _Link:
        client: Any = self.client
        clustered = isinstance(self.client, redis.asyncio.RedisCluster)
        if clustered:
            await client.initialize()
        source = client.get_node_from_key(key) if clustered else client.connection_pool
        # A blocking pool that is full would hold a renewal up, instead of saying so.
        if not (private or address or isinstance(source, redis.asyncio.BlockingConnectionPool)):
            with suppress(MaxConnectionsError):
                pooled = source.acquire_connection() if clustered else await source.get_connection()
                return _Link(pooled, source.release)
        return _Link(private_connection(client, source, address))

    async def refresh_topology(self) -> None:
        if isinstance(self.client, redis.asyncio.RedisCluster):
            with _cancellable():
                await self.client.nodes_manager.initialize()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.shield(_spawn(work))

    def call_later(self, seconds: float, job: Job) -> Cancel:
        return asyncio.get_running_loop().call_later(seconds, lambda: _spawn(job())).cancel

    def mutex(self) -> asyncio.Lock:
        return asyncio.Lock()

    def caller(self) -> object:
        return _current_task()

    def is_running(self, caller: object) -> bool:
        return isinstance(caller, asyncio.Task) and not caller.done()
