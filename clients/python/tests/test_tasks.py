"""What is particular to asyncio, above all cancellation."""

import asyncio
import functools
import time

import pytest
import redis.asyncio

from harness.servers import PATIENCE, until
from holdfast.asyncio import Lock


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 5 * PATIENCE))

    return run


def is_empty(server):
    return (server.admin.dbsize(), server.stat("waiters")) == (0, 0)


async def hold(lock):
    async with lock:
        await asyncio.Event().wait()


@in_a_loop
async def test_more_tasks_than_the_pool_has_connections_exclude_each_other(server):
    async with server.client(redis.asyncio, max_connections=10) as client:
        lock = Lock(client, "k", wait=None)
        await lock.acquire()

        async def increment():
            async with lock:
                await client.set("n", int(await client.get("n") or 0) + 1)

        tasks = asyncio.gather(*(increment() for _ in range(50)))
        await asyncio.to_thread(server.await_waiters, "k", 8)
        await lock.release()
        await tasks
        assert await client.get("n") == b"50"


# An owner that the caller named must be able to come back at once.
@pytest.mark.parametrize("owner", [None, "job"])
@pytest.mark.parametrize("contended", [False, True])
@in_a_loop
async def test_a_cancellation_at_any_step_leaks_nothing(server, contended, owner):
    # With a new client each time, the steps take in the opening of a connection.
    for steps in range(40):
        async with server.client(redis.asyncio) as client:
            if contended:
                server.call("LOCK.ACQUIRE", "k", "other", 60_000)
            task = asyncio.create_task(hold(Lock(client, "k", wait=None, owner=owner)))
            for _ in range(steps):
                await asyncio.sleep(0)
                server.admin.ping()  # Lets the server keep pace, so that each step is reached.
            if contended:
                server.call("LOCK.RELEASE", "k", "other")
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
            await asyncio.to_thread(until, lambda: is_empty(server))
            async with Lock(client, "k", wait=0, owner=owner):
                pass


@in_a_loop
async def test_the_caller_of_wait_for_is_the_holder(server):
    async with server.client(redis.asyncio) as client:
        lock = Lock(client, "k")
        assert await asyncio.wait_for(lock.acquire(), PATIENCE)
        assert await lock.owned()
        await lock.release()


@in_a_loop
async def test_on_lost_can_be_a_coroutine_that_cancels_the_holder(server):
    async def stop(_):
        task.cancel()

    async with server.client(redis.asyncio) as client:
        task = asyncio.create_task(hold(Lock(client, "k", lease=2, on_lost=stop)))
        await asyncio.to_thread(until, lambda: server.call("LOCK.BREAK", "k", "ALL"))
        await asyncio.wait([task])
        assert task.cancelled()


@in_a_loop
async def test_a_full_blocking_pool_does_not_hold_a_lock_up(server):
    pool = redis.asyncio.BlockingConnectionPool.from_url(server.url, max_connections=1, timeout=1)
    subscriber = redis.asyncio.Redis(connection_pool=pool).pubsub()
    await subscriber.subscribe("uses up the pool")
    async with Lock(redis.asyncio.Redis(connection_pool=pool), "k") as lock:
        assert server.holder("k")["token"] == lock.token
    await pool.disconnect()


@in_a_loop
async def test_a_condition_refuses_a_lock_whose_release_it_would_not_await(server):
    condition = asyncio.Condition(Lock(server.client(redis.asyncio), "k"))
    with pytest.raises(TypeError, match=r"needs an asyncio\.Lock"):
        async with condition:
            pytest.fail("its exit would release nothing")
    assert is_empty(server)


@in_a_loop
async def test_a_crowd_takes_turns_on_connections_that_stay_open(server):
    keys = [str(key) for key in range(400)]
    server.call("LOCK.MACQUIRE", len(keys), *keys, "other", 600_000)
    async with server.client(redis.asyncio) as client:
        crowd = asyncio.gather(*(hold(Lock(client, key, wait=None)) for key in keys))
        await asyncio.to_thread(until, lambda: server.calls("acquire") > 3 * len(keys))
        assert server.admin.info("stats")["total_connections_received"] < 250
        crowd.cancel()
        await asyncio.wait([crowd])


@in_a_loop
async def test_a_reply_that_came_while_the_loop_was_blocked_is_no_silence(server):
    events = []
    async with Lock(server.client(redis.asyncio), "k", on_event=events.append) as lock:
        asyncio.get_running_loop().call_soon(time.sleep, 1.6)
        assert await lock.owned()
    assert [event.kind for event in events] == ["wait", "hold"]


@in_a_loop
async def test_renewals_go_on_after_a_shutdown_has_cancelled_every_other_task(server):
    async with Lock(server.client(redis.asyncio), "k", lease=3) as lock:
        server.call("CLIENT", "PAUSE", 60_000, "WRITE")
        await asyncio.to_thread(until, lambda: server.admin.info("clients")["blocked_clients"])
        renewals = [task for task in asyncio.all_tasks() if task.get_name() == "holdfast"]
        assert [task.cancel() for task in renewals] == [True]
        server.call("CLIENT", "UNPAUSE")
        await asyncio.to_thread(until, lambda: server.stat("renewals") > 1 or is_empty(server))
        assert not lock.lost


@in_a_loop
async def test_a_connection_that_the_application_refuses_is_closed(server):
    refused = []

    async def refuse(connection):
        refused.append(connection)
        raise KeyError

    pool = redis.asyncio.ConnectionPool.from_url(server.url, redis_connect_func=refuse)
    with pytest.raises(KeyError):
        await Lock(redis.asyncio.Redis(connection_pool=pool), "k").acquire()
    assert [connection.is_connected for connection in refused] == [False]
