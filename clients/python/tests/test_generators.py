"""A `with` block in a generator, which a web framework moves between pool threads."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import redis

import holdfast
from harness.servers import until


def dependency(lock):
    with lock:
        yield


def on_a_new_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


@pytest.mark.parametrize("kind_of_lock", [holdfast.Lock, holdfast.Mutex, holdfast.Semaphore])
def test_it_outlives_the_thread_that_entered_and_ends_on_another(server, kind_of_lock):
    request = dependency(kind_of_lock(server.client(redis), "k", lease=3))
    on_a_new_thread(lambda: next(request))
    until(lambda: server.stat("renewals") >= 1)
    assert list(request) == []
    assert (server.admin.dbsize(), server.stat("releases")) == (0, 1)


def test_another_request_on_the_same_pool_thread_does_not_reenter(server):
    lock = holdfast.Lock(server.client(redis), "k", wait=0)
    first, second = dependency(lock), dependency(lock)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(contextvars.copy_context().run, next, first).result()
        with pytest.raises(holdfast.NotAcquiredError):
            pool.submit(contextvars.copy_context().run, next, second).result()
    first.close()
    assert server.admin.dbsize() == 0


def test_a_context_manager_made_of_a_generator_is_still_reentrant(server):
    lock = holdfast.Lock(server.client(redis), "k", wait=0)
    with contextmanager(dependency)(lock), lock, contextmanager(dependency)(lock):
        assert server.holder("k")["token"] == lock.token
    assert server.admin.dbsize() == 0
