"""What all the calls of one redis-py client share."""

import os
import socket
import threading
import time
import weakref
from typing import Any

from holdfast._core.clients import check_client
from holdfast._core.cluster import ClusterRouter, NodeRouter
from holdfast._core.connection import Address, Connection, silence
from holdfast._core.pool import Pool
from holdfast._core.router import Router, empty_copy
from holdfast._core.runtime import Runtime
from holdfast._core.sentinel import SentinelRouter
from holdfast._core.wait_queue import WaitQueue
from holdfast.errors import LockError


class Session:
    """One server, group or cluster, as one process or event loop sees it."""

    def __init__(self, runtime: Runtime, client: Any) -> None:
        self.runtime = runtime
        self.encoder = client.get_encoder()
        self.router = _router_of(runtime, client)
        self.label = f"{socket.gethostname()}:{os.getpid()}"
        # So many may wait at the server for one lock, and for all locks.
        self.waiters = WaitQueue(runtime, 8)
        self.waits = WaitQueue(runtime, 128)
        # An ephemeral grant's renewals take turns, since the last one decides its connection.
        self.rebindings = WaitQueue(runtime, 1)
        self._openings = WaitQueue(runtime, 8)
        self._opened = 0
        self.pool = Pool(self.waits)
        # Who has each key and name of an owner that a caller chose.
        self.claims: weakref.WeakValueDictionary[tuple[bytes, bytes], Any]
        self.claims = weakref.WeakValueDictionary()
        self.claims_mutex = threading.RLock()
        self._clean_up: object = None

    async def connect(self, address: Address, seconds: float, is_urgent: bool) -> Connection:
        """A burst of calls opens a few at a time, so that most get one that has become idle."""
        if self.runtime.is_inherited:
            raise LockError("this call began before a fork, and belongs to the parent")
        self._clean_up = self._clean_up or await self.runtime.at_exit(self.pool.close)
        openings, me, opened = self._openings, object(), self._opened
        try:
            while not (is_urgent or await openings.enter(address, me, time.monotonic() + seconds)):
                # The queue may be long, so only one that stands still shows a silence.
                if opened == (opened := self._opened):
                    raise silence(seconds)
            idle = await self.pool.take(address, is_urgent)
            connection = idle or await self.router.connect(address, seconds)
            self._opened += 1
            return connection
        finally:
            openings.leave(address, me)


def _router_of(runtime: Runtime, client: Any) -> Router:
    if hasattr(client, "nodes_manager"):
        return ClusterRouter(runtime, client)
    # A copy, or the pool and its session would keep each other's connections open.
    pool = empty_copy(client.connection_pool)
    if hasattr(pool, "sentinel_manager"):
        return SentinelRouter(runtime, pool)
    if hasattr(pool, "_holdfast_may_be_a_cluster"):
        return NodeRouter(runtime, pool, client.get_encoder())
    return Router(runtime, pool)


def session_of(runtime: Runtime, client: Any) -> Session:
    # Kept on the pool, which short-lived clients often share, and collected with it.
    attributes = getattr(getattr(client, "connection_pool", client), "__dict__", {})
    session: Session | None = attributes.get("_holdfast")
    if session is None or session.runtime is not runtime:
        check_client(client, asyncio=runtime.is_asyncio)
        if session is not None:
            # It dates from before a fork or a monkey patch, or from another event loop.
            attributes.pop("_holdfast", None)
        session = attributes.setdefault("_holdfast", Session(runtime, client))
    return session
