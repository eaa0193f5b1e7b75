"""An exception that a signal handler raises gets out of every wait, as itself."""

import asyncio
import contextvars
import itertools
import signal
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis
import redis.asyncio
from celery.exceptions import SoftTimeLimitExceeded

import holdfast
import holdfast.asyncio
from harness.servers import HOST, PATIENCE, until

# `socket.timeout` is `TimeoutError`.
KINDS = [TimeoutError, OSError, InterruptedError, BlockingIOError, SoftTimeLimitExceeded]


@contextmanager
def interrupted(kind, when):
    error, main = kind("timed out"), threading.get_ident()

    def handler(*_):
        raise error

    def send():
        until(when)
        signal.pthread_kill(main, signal.SIGUSR1)

    before, sender = signal.signal(signal.SIGUSR1, handler), threading.Thread(target=send)
    try:
        with pytest.raises(kind) as caught:
            yield sender.start()
    finally:
        sender.join()
        signal.signal(signal.SIGUSR1, before)
    assert caught.value is error


def test_at_the_server(server):
    client = server.client(redis)
    server.call("LOCK.ACQUIRE", "k", "other", 600_000)
    for kind in KINDS:
        with interrupted(kind, lambda: server.stat("waiters")):
            holdfast.Lock(client, "k").acquire(timeout=3)
        server.await_waiters("k", 0)
        next(leaders := holdfast.watch(client, "k"))
        with interrupted(kind, lambda: server.stat("observers")):
            next(leaders)
        until(lambda: not server.stat("observers"))


def test_in_a_release(server):
    lock = holdfast.Lock(server.client(redis), "k")
    for kind in KINDS:
        lock.acquire()
        server.call("CLIENT", "PAUSE", 300, "WRITE")
        with interrupted(kind, lambda: server.admin.info("clients")["blocked_clients"]):
            lock.release()
        until(lambda: not server.admin.exists("k"))


@pytest.mark.parametrize(
    "connect",
    [
        lambda port: redis.Redis(HOST, port, password="x"),
        lambda port: redis.Redis(HOST, port, ssl=True),
        lambda port: redis.Sentinel([(HOST, port)]).master_for("locks"),
    ],
    ids=["login", "TLS", "Sentinel"],
)
def test_in_a_handshake(connect):
    # `from redis import TimeoutError` shadows the built-in one.
    for kind in [*KINDS, redis.TimeoutError]:
        with socket.create_server((HOST, 0)) as silent:
            silent.settimeout(PATIENCE)
            lock, peers = holdfast.Lock(connect(silent.getsockname()[1]), "k", retry_for=0), []

            def has_asked(silent=silent, peers=peers):
                peers.append(silent.accept()[0])
                return peers[0].recv(1)

            with interrupted(kind, has_asked):
                lock.acquire(timeout=3)
            peers[0].close()


def test_in_the_hook(server):
    entered = threading.Event()

    def hook(_):
        entered.set()
        threading.Event().wait(3)

    with interrupted(SoftTimeLimitExceeded, entered.is_set):
        holdfast.Lock(server.client(redis), "k", on_event=hook).acquire()
    assert not server.admin.exists("k")


def test_at_each_line_of_the_parser_of_redis_asyncio_which_wraps_it(server):
    parsers = str(Path(redis.__file__).parent / "_parsers" / "resp2.py")
    this_round = contextvars.ContextVar("this_round")

    async def main():
        lock = holdfast.asyncio.Mutex(server.client(redis.asyncio), "k", wait=PATIENCE)
        for lines in itertools.count(1):
            async with lock:
                left, error = [lines], OSError("from the handler")

            def handler(frame, event, _, left=left, error=error):
                # The last round's release may still be going on in the background.
                if this_round.get(None) is not error:
                    return None
                left[0] -= event == "line"
                if left[0] == 0:
                    raise error
                return handler if frame.f_code.co_filename == parsers else None

            this_round.set(error)
            sys.settrace(handler)
            (outcome,) = await asyncio.gather(lock.acquire(), return_exceptions=True)
            sys.settrace(None)
            if left[0] > 0:
                break
            assert outcome is error
        return lines

    assert asyncio.run(main()) > 10
