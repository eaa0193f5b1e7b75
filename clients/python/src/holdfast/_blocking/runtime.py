"""The core's runtime on threads and blocking sockets. Its coroutines never suspend."""

import threading
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

import redis
from redis.exceptions import MaxConnectionsError

from holdfast._blocking.timers import timers
from holdfast._core.endpoints import private_connection
from holdfast._core.runtime import Address, Cancel, Job, Key, T, Words

Client = redis.Redis | redis.RedisCluster


def run(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("holdfast.Lock cannot await; use holdfast.asyncio.Lock")


class _Link:
    def __init__(self, connection: Any, pool: Any = None) -> None:
        self._connection = connection
        self._pool = pool
        self.socket_timeout: float | None = connection.socket_timeout

    async def send(self, commands: Sequence[Words]) -> None:
        packed = self._connection.pack_commands(commands)
        self._connection.send_packed_command(packed, check_health=False)

    async def read(self, seconds: float) -> Any:
        # read_response alone would end a long wait at the client's socket_timeout.
        if not self._connection.can_read(timeout=seconds):
            raise redis.TimeoutError(f"no reply from the server in {seconds:.3g} s")
        try:
            return self._connection.read_response()
        except redis.ResponseError as error:
            return error

    async def close(self, *, reusable: bool) -> None:
        if not (reusable and self._pool):
            self._connection.disconnect()
        if self._pool:
            self._pool.release(self._connection)


class _Mutex:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class BlockingRuntime:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def connect(self, key: Key, *, private: bool, address: Address | None) -> _Link:
        client: Any = self.client
        server = client
        if isinstance(self.client, redis.RedisCluster):
            server = client.get_redis_connection(client.get_node_from_key(key))
        pool = server.connection_pool
        # A blocking pool that is full would hold a renewal up, instead of saying so.
        if not (private or address or isinstance(pool, redis.BlockingConnectionPool)):
            with suppress(MaxConnectionsError):
                return _Link(pool.get_connection(), pool)
        connection = private_connection(client, pool, address)
        connection.connect()
        return _Link(connection)

    async def refresh_topology(self) -> None:
        if isinstance(self.client, redis.RedisCluster):
            self.client.nodes_manager.initialize()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        return await work

    def call_later(self, seconds: float, job: Job) -> Cancel:
        return timers.call_later(seconds, lambda: run(job()))

    def mutex(self) -> _Mutex:
        return _Mutex()

    def caller(self) -> object:
        return threading.current_thread()

    def is_running(self, caller: object) -> bool:
        return isinstance(caller, threading.Thread) and caller.is_alive()
