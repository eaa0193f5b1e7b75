"""`Mutex`, `Semaphore` and `Hold`."""

import asyncio
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

import pytest
import redis

import holdfast
from harness.servers import PATIENCE, until


@pytest.fixture(params=["threading", "holdfast"])
def like_threading(request, server):
    """Makes one of ours, or the class of `threading` that it must behave like."""
    client = server.client(redis)
    if request.param == "holdfast":
        return lambda name, *args: getattr(holdfast, name)(client, "k", *args)
    models = {"Mutex": threading.Lock, "Semaphore": threading.BoundedSemaphore}
    return lambda name, *args: models[name](*args)


def test_a_mutex_is_not_reentrant_and_any_thread_releases_it(like_threading):
    mutex = like_threading("Mutex")
    assert (mutex.acquire(), mutex.locked()) == (True, True)
    assert (mutex.acquire(False), mutex.acquire(timeout=0.01)) == (False, False)
    with ThreadPoolExecutor() as pool:
        pool.submit(mutex.release).result()
    assert not mutex.locked()
    with pytest.raises((RuntimeError, holdfast.LockError)):
        mutex.release()
    with pytest.raises(ValueError, match="non-blocking"):
        mutex.acquire(False, 1)


def test_each_acquire_of_a_semaphore_takes_a_permit(like_threading):
    semaphore = like_threading("Semaphore", 2)
    assert [semaphore.acquire(blocking=False) for _ in range(3)] == [True, True, False]
    assert not semaphore.acquire(timeout=-1)
    with pytest.raises(ValueError, match=r"too many times|not held 3 times"):
        semaphore.release(3)
    with ThreadPoolExecutor() as pool:
        pool.submit(semaphore.release, 2).result()
    with semaphore, semaphore:
        assert not semaphore.acquire(timeout=0.01)
    with pytest.raises(ValueError, match=r"too many times|not held"):
        semaphore.release()


def test_threads_that_release_at_once_each_give_back_another_permit(server):
    semaphore = holdfast.Semaphore(server.client(redis), "k", 40)
    for _ in range(40):
        semaphore.acquire()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: semaphore.release(), range(40)))
    assert (server.admin.dbsize(), server.stat("notheld")) == (0, 0)


def test_a_semaphore_counts_weights(server, actor):
    a = actor(server)
    heavy, light = a.make("Semaphore", "k", 5, weight=2), a.make("Semaphore", "k", 5)
    assert [heavy.acquire(blocking=False) for _ in range(3)] == [True, True, False]
    assert [light.acquire(blocking=False) for _ in range(2)] == [True, False]
    heavy.release(2)
    assert server.holder("k")["token"] == light.grants[0].token


def test_a_late_release_of_a_lost_mutex_does_not_free_the_next_holder(server):
    mutex = holdfast.Mutex(server.client(redis), "k")
    mutex.acquire()
    server.call("LOCK.BREAK", "k", "ALL")
    with mutex as successor:
        with pytest.raises(holdfast.LockLostError):
            mutex.release()
        assert server.holder("k")["token"] == successor.token


def test_tasks_that_acquire_a_mutex_through_to_thread_exclude_each_other(server):
    mutex, inside = holdfast.Mutex(server.client(redis), "k", wait=None), []

    async def work():
        await asyncio.to_thread(mutex.acquire)
        inside.append(server.holder("k")["token"])
        await asyncio.sleep(0.01)
        assert server.holder("k")["token"] == inside[-1]
        await asyncio.to_thread(mutex.release)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(6))
        for _ in range(3):
            await asyncio.gather(*(work() for _ in range(5)))

    asyncio.run(main())
    assert (len(set(inside)), server.admin.dbsize()) == (15, 0)


def test_a_hold_is_labelled_listed_exported_and_released_elsewhere(server, actor):
    web, job = actor(server), actor(server)
    with web.make("acquire", ["x", b"\xff"]) as hold:
        (holder,) = job.run(lambda: job.package.holders(job.client, "x"))
        assert (holder.token, holder.owner.split(":")[1]) == (hold.token, str(os.getpid()))
        tokens, text = hold.grant.tokens, hold.export()
    with pytest.raises(holdfast.LockError, match="exported"):
        hold.release()
    with job.make("resume", text) as resumed:
        assert (resumed.grant.tokens, resumed.owned()) == (tokens, True)
    assert server.admin.dbsize() == 0


def test_resuming_with_one_key_gone_frees_the_others(server, actor):
    with actor(server).make("acquire", ["x", "y"]) as hold:
        text = hold.export()
    server.admin.delete("x")
    with pytest.raises(holdfast.LockLostError), actor(server).make("resume", text):
        pass
    assert server.admin.dbsize() == 0


def test_a_hold_that_nobody_can_release_is_not_renewed_for_ever(server):
    losses = []
    holdfast.acquire(server.client(redis), "k", lease=3, on_lost=losses.append)
    gc.collect()
    until(lambda: losses and not server.admin.exists("k"))
    assert "without releasing" in str(losses[0])


def test_a_hook_gets_the_times_and_its_failure_harms_nothing(server, actor):
    events = []

    def hook(event):
        events.append(event)
        raise RuntimeError

    server.call("LOCK.ACQUIRE", "k", "other", 60_000)
    lock = actor(server).lock("k", on_event=hook, label="billing")
    assert not lock.acquire(timeout=0.05)
    server.call("LOCK.RELEASE", "k", "other")
    with lock:
        owner = server.holder("k")["owner"]
    told = [(event.kind, event.granted) for event in events]
    assert told == [("wait", False), ("wait", True), ("hold", False)]
    assert events[0].seconds >= 0.05
    assert events[2].owner == owner
    assert owner.startswith("billing:")


def test_waits_with_detect_all_go_to_the_server(server):
    client = server.client(redis)

    def wait(n):
        with holdfast.Mutex(client, "k", owner=f"t{n}", detect=True, wait=PATIENCE):
            pass

    with ThreadPoolExecutor(12) as pool, holdfast.Mutex(client, "k"):
        waits = pool.map(wait, range(12))
        server.await_waiters("k", 12)
    assert len(list(waits)) == 12


@pytest.mark.parametrize("shared", [False, True])
def test_a_resumed_grant_is_entered_as_a_writer_only_if_it_is_one(server, shared):
    client = server.client(redis)
    hold = holdfast.resume(client, holdfast.acquire(client, "k", shared=shared).export())
    with hold, pytest.raises(holdfast.WrongModeError) if shared else nullcontext():
        hold.reenter(shared=False).release()
    assert server.admin.dbsize() == 0


@pytest.mark.parametrize(("name", "depth"), [("Lock", 2), ("Mutex", 1), ("Semaphore", 1)])
def test_a_condition_frees_the_lock_and_gets_it_back_however_long_that_takes(server, name, depth):
    # With no wait of its own, the lock would not come back while another has it.
    lock = getattr(holdfast, name)(server.client(redis), "k", wait=0)
    condition = threading.Condition(lock)

    def notify():
        until(lambda: server.stat("releases") and lock.acquire())
        condition.notify()
        server.await_waiters("k", 1)
        lock.release()

    with pytest.raises(RuntimeError, match="un-acquired"):
        condition.wait()
    with ThreadPoolExecutor() as pool, ExitStack() as holds:
        for _ in range(depth):
            holds.enter_context(condition)
        notifier = pool.submit(notify)
        assert condition.wait(PATIENCE)
        assert server.holder("k")["token"] == lock.grants[0].token
        notifier.result()
    assert server.admin.dbsize() == 0


def test_a_conditions_wait_does_not_hide_a_loss(server):
    with (condition := threading.Condition(holdfast.Lock(server.client(redis), "k"))):
        server.call("LOCK.BREAK", "k", "ALL")
        with pytest.raises(holdfast.LockLostError):
            condition.wait(0)
    assert server.admin.dbsize() == 0
