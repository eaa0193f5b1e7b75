"""Every call is safe to send again."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.proxy import first
from harness.servers import PATIENCE


def test_a_wait_of_twenty_seconds_keeps_its_place(server, actor):
    server.call("LOCK.ACQUIRE", "k", "other", 20_000)
    patient = actor(server).lock("k", wait=None)
    wait = patient.start_acquire()
    server.await_waiters("k", 1)
    rival_wait = actor(server, socket_timeout=None).lock("k", wait=None).start_acquire()
    server.await_waiters("k", 2)
    assert wait.result(PATIENCE)
    # In one piece, although redis-py's default socket timeout is 5 s.
    assert server.stat("wait_max_us") > 15_000_000
    assert not rival_wait.done()
    patient.release()
    assert rival_wait.result(PATIENCE)


def test_nested_locks_never_count_twice_free_early_or_leak(server, actor, proxy):
    dice = random.Random(6)
    lossy = proxy(server, drop=lambda _: dice.random() < 0.15)

    def nest(lock, depth):
        with lock:
            expected = (lock.token, depth)
            holder = server.holder("k")
            assert (holder["token"], holder["holds"]) == expected
            if depth < 3:
                nest(lock, depth + 1)
            holder = server.holder("k")
            assert (holder["token"], holder["holds"]) == expected

    def work(lock):
        for _ in range(20):
            nest(lock, 1)

    locks = [actor(lossy).lock("k", wait=PATIENCE, retry_for=PATIENCE) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, locks))
    assert lossy.dropped > 30
    assert (server.admin.dbsize(), server.stat("waiters"), server.stat("lapses")) == (0, 0, 0)


@pytest.mark.parametrize("command", [b"LOCK.ACQUIRE", b"LOCK.RENEW", b"LOCK.RELEASE"])
def test_a_reply_that_silently_never_comes_is_asked_for_again(server, actor, proxy, command):
    lossy = proxy(server, drop=first(command), silent=True)
    with actor(lossy, socket_timeout=1).lock("k") as lock:
        lock.renew()
        assert server.holder("k")["holds"] == 1
    assert (lossy.dropped, server.stat("grants"), server.admin.dbsize()) == (1, 1, 0)


def test_a_waiter_whose_connection_is_killed_resumes_its_place(server, actor):
    with actor(server).lock("k"):
        wait = actor(server).lock("k").start_acquire()
        server.await_waiters("k", 1)
        actor(server).lock("k").start_acquire()
        server.await_waiters("k", 2)
        server.admin.client_kill_filter(_id=server.info("k")["waiters"][0]["client-id"])
        server.await_waiters("k", 2)
    assert wait.result(PATIENCE)
