"""What is particular to threads and processes."""

import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import valkey
from redis.cache import CacheConfig

import holdfast
from harness.servers import PATIENCE, until

FORK_WHILE_HOLDING = """
import os, sys, time, holdfast
client = holdfast.from_url(sys.argv[1])
with holdfast.Lock(client, "parent") as lock:
    if os.fork() == 0:
        with holdfast.Lock(client, "child", lease=2):
            time.sleep(3)
        os._exit(lock.owned())
    assert os.wait()[1] == 0
lock = client.lock("drop-in", timeout=600, lock_class=holdfast.compat.Lock)
lock.acquire()
if os.fork() == 0:
    lock.release()
    os._exit(0)
assert (os.wait()[1], lock.locked()) == (0, False)
"""


def test_threads_that_share_one_lock_object_exclude_each_other(server):
    client = server.client(redis)
    lock = holdfast.Lock(client, "k", wait=PATIENCE)

    def increment(_):
        with lock:
            client.set("n", int(client.get("n") or 0) + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, range(200)))
        with lock, pytest.raises(holdfast.LockError, match="not held"):
            pool.submit(lock.release).result()
    assert client.get("n") == b"200"


def test_a_thread_that_ends_without_releasing_is_not_renewed_for_ever(server):
    lock = holdfast.Lock(server.client(redis), "k", lease=1)
    thread = threading.Thread(target=lock.acquire)
    thread.start()
    thread.join()
    assert lock.acquire(timeout=PATIENCE)
    lock.release()
    assert server.stat("grants") == 2


def test_a_forked_child_has_its_own_watchdog_and_not_its_parents_grant(server):
    command = [sys.executable, "-c", FORK_WHILE_HOLDING, server.url]
    assert subprocess.run(command, timeout=PATIENCE).returncode == 0


def test_a_full_blocking_pool_does_not_hold_a_lock_up(server):
    pool = redis.BlockingConnectionPool.from_url(server.url, max_connections=1, timeout=1)
    subscriber = redis.Redis(connection_pool=pool).pubsub()
    subscriber.subscribe("uses up the pool")
    with holdfast.Lock(redis.Redis(connection_pool=pool), "k") as lock:
        assert server.holder("k")["token"] == lock.token
    pool.disconnect()


def test_renewals_go_on_after_a_thread_could_not_be_started(server, monkeypatch):
    refusals, start = [RuntimeError("can't start new thread")], threading.Thread.start

    def start_or_refuse(thread):
        if refusals and thread.name == "holdfast":
            raise refusals.pop()
        start(thread)

    with holdfast.Lock(holdfast.from_url(server.url), "k", lease=3):
        monkeypatch.setattr(threading.Thread, "start", start_or_refuse)
        until(lambda: server.stat("renewals") >= 2)
    assert not refusals


def test_the_releases_that_an_outage_leaves_share_a_few_threads(server):
    client = server.client(redis)
    holds = [holdfast.acquire(client, f"k{n}", lease=600, retry_for=0) for n in range(100)]
    server.kill()
    threads = threading.active_count()
    for hold in holds:
        with pytest.raises(redis.ConnectionError):
            hold.release()
    assert threading.active_count() < threads + 50
    server.restart()
    until(lambda: server.stat("releases") == 100)


def test_no_reply_comes_from_the_applications_cache(server):
    class Everything(CacheConfig):
        def is_allowed_to_cache(self, command):
            return True

    # redis-py caches only for Redis 7.4 or later, which the server need not be.
    pool = redis.ConnectionPool.from_url(server.url, protocol=3, cache_config=Everything())
    lock = holdfast.Lock(redis.Redis(connection_pool=pool), "k", owner="job")
    with lock:
        assert (lock.owned(), lock.locked()) == (True, True)
    server.call("LOCK.ACQUIRE", "k", "other", 60_000)
    assert not lock.acquire(blocking=False)
    assert pool.cache.size == 0


def test_a_cache_that_was_given_to_valkey_py_is_left_out_too(server):
    client = server.client(valkey, protocol=3, client_cache=valkey._cache._LocalCache())
    with holdfast.Lock(client, "k") as lock:
        assert server.holder("k")["token"] == lock.token


def test_the_connections_go_with_the_client(server):
    with holdfast.Lock(server.client(redis), "k"):
        assert len(server.admin.client_list()) == 2
    gc.collect()
    until(lambda: len(server.admin.client_list()) == 1)
