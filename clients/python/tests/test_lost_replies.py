"""Every call is safe to send again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.proxy import first
from harness.servers import PATIENCE


def test_nested_locks_never_count_twice_free_early_or_leak(server, actor, proxy):
    lossy = proxy(server)
    lossy.inject("drop_replies", probability=0.15)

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


def test_a_wait_outlasts_the_clients_socket_timeout_in_one_piece(server, actor):
    server.call("LOCK.ACQUIRE", "k", "other", 3000)
    with actor(server, socket_timeout=1).lock("k", wait=None):
        assert server.admin.info("commandstats")["cmdstat_lock.acquire"]["calls"] == 2
