"""The conformance driver: `python driver.py threads|asyncio|gevent`.

tests/conformance/README.md has the protocol. The orders are written once, as coroutines. For
threads and gevent they never suspend, and each runs to its end on a thread or greenlet.
"""

import sys

if sys.argv[1:] == ["gevent"]:
    import gevent.monkey

    gevent.monkey.patch_all()

import asyncio
import inspect
import json
import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio

import holdfast
import holdfast.asyncio

Message = dict[str, Any]
SECONDS = {"wait", "lease", "linger", "min_hold", "max_hold"}
AS_THEY_ARE = {"shared", "limit", "weight", "watchdog"}
LOGIN = {"db", "username", "password"}
UNAVAILABLE = (
    holdfast.NotConfirmedError,
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.ClusterDownError,
    redis.exceptions.TryAgainError,
    redis.exceptions.SlotNotCoveredError,
)
output = threading.RLock()


def say(message: Message) -> None:
    line = json.dumps({"at_us": time.monotonic_ns() // 1000} | message) + "\n"
    # In one write, which an interrupt cannot tear.
    with output:
        sys.stdout.buffer.write(line.encode())
        sys.stdout.buffer.flush()


def report(event: holdfast.Event) -> None:
    cause = {"cause": event.cause} if event.kind == "resend" else {}
    say({"event": event.kind, "keys": event.keys, "owner": event.owner} | cause)


def name_of(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "cancelled"
    if isinstance(error, holdfast.NotAcquiredError):
        return "busy"
    if isinstance(error, holdfast.LockLostError):
        return "lost"
    if isinstance(error, redis.AuthenticationError):
        return "refused"
    if isinstance(error, UNAVAILABLE) or str(error).startswith(("NOREPLICAS", "UNBLOCKED")):
        return "unavailable"
    return "refused"


def tls_settings(folder: str) -> Message:
    files = {"ssl_ca_certs": "ca.crt", "ssl_certfile": "node.crt", "ssl_keyfile": "node.key"}
    return {setting: f"{folder}/{name}" for setting, name in files.items()}


async def done(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


class Orders:
    """One method for each `op`."""

    def __init__(self, *, awaited: bool, cancel: Callable[[int], None]) -> None:
        self._package: Any = holdfast.asyncio if awaited else holdfast
        self._library: Any = redis.asyncio if awaited else redis
        self._new_event = asyncio.Event if awaited else threading.Event
        self._next: Any = anext if awaited else next
        self._cancel = cancel
        self._client: Any = None
        self._common: Message = {}
        self._holds: dict[str, Any] = {}
        self._losses: dict[str, Any] = {}
        self._leaders: dict[str, Any] = {}

    async def answer(self, order: Message) -> Message:
        try:
            reply = await getattr(self, order["op"])(order) or {}
        except BaseException as error:
            reply = {"error": name_of(error), "message": str(error)}
        return {"id": order["id"]} | reply

    async def connect(self, order: Message) -> None:
        urls = order["urls"]
        self._common = {"retry_for": order["retry_ms"] / 1000, "on_event": report}
        self._common["label"] = order.get("label", True)
        tls = tls_settings(order["tls_dir"]) if "tls_dir" in order else {}
        if "service" in order or order.get("cluster"):
            addresses = [(urlsplit(url).hostname, urlsplit(url).port or 6379) for url in urls]
        if "service" in order:
            settings = self._library.connection.parse_url(urls[0])
            login = {name: settings[name] for name in LOGIN & settings.keys()}
            tls |= {"ssl": True} if tls else {}
            access = tls | {name: login[name] for name in login.keys() - {"db"}}
            sentinels = self._library.Sentinel(addresses, sentinel_kwargs=access, **tls, **login)
            self._client = sentinels.master_for(order["service"])
        elif order.get("cluster"):
            nodes = [self._library.cluster.ClusterNode(*address) for address in addresses[1:]]
            self._client = self._library.RedisCluster.from_url(urls[0], startup_nodes=nodes)
        elif len(urls) == 1:
            self._client = self._package.from_url(urls[0], **tls)
        else:
            raise ValueError("a redis-py client has one URL, unless it is for a cluster")

    async def acquire(self, order: Message) -> Message:
        options = {name: order[name] for name in AS_THEY_ARE & order.keys()}
        options |= {name: order[f"{name}_ms"] / 1000 for name in SECONDS if f"{name}_ms" in order}
        options |= self._options(order) | {"ephemeral": "linger_ms" in order}
        hold = await done(self._package.acquire(self._client, order["keys"], **options))
        return self._keep(order["grant"], hold)

    async def resume(self, order: Message) -> Message:
        hold = await done(self._package.resume(self._client, order["text"], **self._options(order)))
        return self._keep(order["grant"], hold)

    async def reenter(self, order: Message) -> Message:
        hold = await done(self._holds[order["grant"]].reenter(shared=order.get("shared", False)))
        self._losses[order["as"]] = self._losses[order["grant"]]
        return self._keep(order["as"], hold)

    async def cancel(self, order: Message) -> None:
        self._cancel(order["order"])

    async def renew(self, order: Message) -> Message:
        await done(self._holds[order["grant"]].renew(order["lease_ms"] / 1000))
        return await self.status(order)

    async def downgrade(self, order: Message) -> None:
        await done(self._holds[order["grant"]].downgrade())

    async def release(self, order: Message) -> None:
        await done(self._holds[order["grant"]].release())

    async def status(self, order: Message) -> Message:
        grant = self._holds[order["grant"]].grant
        return {"lost": grant.lost, "until_us": int(grant.deadline * 1e6)}

    async def await_loss(self, order: Message) -> None:
        await done(self._losses[order["grant"]].wait())

    async def export(self, order: Message) -> Message:
        return {"text": self._holds[order["grant"]].export()}

    async def holders(self, order: Message) -> Message:
        retry_for = self._common["retry_for"]
        holders = await done(self._package.holders(self._client, order["key"], retry_for=retry_for))
        return {"holders": [{"owner": holder.owner, "token": holder.token} for holder in holders]}

    async def next_leader(self, order: Message) -> Message:
        key, retry_for = order["key"], self._common["retry_for"]
        if key not in self._leaders:
            self._leaders[key] = self._package.watch(self._client, key, retry_for=retry_for)
        leader = await done(self._next(self._leaders[key]))
        return {"token": leader.token if leader else 0, "owner": leader and leader.owner}

    def _options(self, order: Message) -> Message:
        lost = self._losses[order["grant"]] = self._new_event()
        return self._common | {"on_lost": lambda _: lost.set()}

    def _keep(self, name: str, hold: Any) -> Message:
        self._holds[name] = hold
        grant = hold.grant
        tokens = list(grant.tokens.values())
        return {"owner": grant.owner, "tokens": tokens, "until_us": int(grant.deadline * 1e6)}


def finish(work: Coroutine[Any, Any, Message]) -> Message:
    try:
        work.send(None)
    except StopIteration as stop:
        return dict(stop.value)
    raise RuntimeError("a blocking order was suspended")


def read_orders(start: Callable[[Message], object], lines: Any = sys.stdin) -> None:
    for line in lines:
        start(json.loads(line))
    os._exit(0)


class Cancellation:
    """Remembers which acquire is to end, since the order can come before that has begun."""

    def __init__(self) -> None:
        self.wanted: int | None = None
        self.running: int | None = None
        self.interrupt: Callable[[], object] = lambda: None

    def cancel(self, order: int) -> None:
        self.wanted = order
        self.interrupt()

    def strike(self) -> bool:
        due = self.running is not None and self.running == self.wanted
        if due:
            self.running = None
        return due

    async def answer(self, orders: Orders, order: Message) -> Message:
        self.running = order["id"]
        if self.strike():
            return {"id": order["id"], "error": "cancelled", "message": "before it began"}
        reply = await orders.answer(order)
        self.running = None
        return reply


def on_threads() -> None:
    """A cancellable acquire runs on the main thread, where Ctrl-C arrives."""
    cancellation, for_main = Cancellation(), queue.SimpleQueue[Message]()
    orders = Orders(awaited=False, cancel=cancellation.cancel)
    main = threading.get_ident()
    cancellation.interrupt = lambda: signal.pthread_kill(main, signal.SIGINT)

    def on_sigint(*_: object) -> None:
        if cancellation.strike():
            raise KeyboardInterrupt

    def start(order: Message) -> None:
        if order.get("cancellable"):
            for_main.put(order)
        else:
            threading.Thread(target=lambda: say(finish(orders.answer(order)))).start()

    signal.signal(signal.SIGINT, on_sigint)
    threading.Thread(target=read_orders, args=(start,)).start()
    while True:
        order = for_main.get()
        reply = {"id": order["id"], "error": "cancelled", "message": "interrupted"}
        with suppress(KeyboardInterrupt):
            reply = finish(cancellation.answer(orders, order))
        if reply.get("error") == "cancelled":
            # The interrupt may have come in this program, once the client had returned a grant.
            finish(orders.answer(order | {"op": "release"}))
        say(reply)


def on_greenlets() -> None:
    import gevent.fileobject

    cancellation = Cancellation()
    orders = Orders(awaited=False, cancel=cancellation.cancel)

    def carry_out(order: Message) -> None:
        if order.get("cancellable"):
            me = gevent.getcurrent()
            cancellation.interrupt = lambda: cancellation.strike() and me.kill(block=False)
            say(finish(cancellation.answer(orders, order)))
        else:
            say(finish(orders.answer(order)))

    lines = gevent.fileobject.FileObject(sys.stdin.fileno(), "rb")
    read_orders(lambda order: gevent.spawn(carry_out, order), lines)


async def on_tasks() -> None:
    cancellation = Cancellation()
    orders = Orders(awaited=True, cancel=cancellation.cancel)
    loop = asyncio.get_running_loop()

    async def carry_out(order: Message) -> None:
        if order.get("cancellable") and (me := asyncio.current_task()):
            cancellation.interrupt = lambda: cancellation.strike() and me.cancel()
            say(await cancellation.answer(orders, order))
        else:
            say(await orders.answer(order))

    async with asyncio.TaskGroup() as tasks:

        def start(order: Message) -> None:
            loop.call_soon_threadsafe(tasks.create_task, carry_out(order))

        await asyncio.to_thread(read_orders, start)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    match sys.argv[1:]:
        case ["threads"]:
            on_threads()
        case ["gevent"]:
            on_greenlets()
        case ["asyncio"]:
            asyncio.run(on_tasks())
        case _:
            sys.exit("usage: driver.py threads|asyncio|gevent")
