"""What a lock does when nothing goes wrong."""

import os
import socket
import time
import uuid

import pytest
import redis

import holdfast
from harness.servers import PATIENCE


@pytest.mark.parametrize("settings", [{}, {"protocol": 3}, {"decode_responses": True}])
def test_one_holder_at_a_time_with_rising_tokens(server, actor, settings):
    a, b = actor(server, **settings).lock("k"), actor(server, **settings).lock("k")
    assert not a.locked()
    with a:
        first = a.token
        assert first == server.holder("k")["token"]
        assert (a.owned(), b.owned(), b.locked()) == (True, False, True)
        assert not b.acquire(blocking=False)
        assert not b.acquire(timeout=0.05)
    assert not a.owned()
    assert not server.admin.exists("k")
    with b:
        assert b.token > first


def test_the_defaults_are_a_minute_and_a_fresh_owner_with_the_host_and_the_process(server, actor):
    lock, owners = actor(server).lock("k"), set()
    for _ in range(2):
        with lock:
            holder = server.holder("k")
            assert holder["ttl-ms"] + holder["age-ms"] == pytest.approx(60_000, abs=1)
            assert time.time() < lock.expires_at < holder["expires-at-ms"] / 1000
            label = f"{socket.gethostname()}:{os.getpid()}:"
            assert holder["owner"].startswith(label)
            owners.add(uuid.UUID(holder["owner"].removeprefix(label)))
    assert [owner.version for owner in owners] == [4, 4]


def test_reentry_is_counted_in_the_client_and_keeps_the_token(server, actor):
    lock = actor(server).lock("k")
    with lock:
        token = lock.token
        with lock:
            assert (server.stat("reentries"), lock.token) == (0, token)
        assert server.holder("k")["holds"] == 1
    with pytest.raises(holdfast.LockError, match="not held"):
        lock.release()


def test_a_with_statement_raises_what_redis_py_raises_when_busy(server, actor):
    with (
        actor(server).lock("k"),
        pytest.raises(redis.exceptions.LockError, match=r"'k' was still busy after 0\.05 s"),
        actor(server).lock("k", wait=0.05),
    ):
        pytest.fail("two holders")


def test_waiters_are_served_in_order_however_they_ask_to_wait(server, actor):
    holder = actor(server).lock("k")
    holder.acquire()
    waits = []
    for options, arguments in [({"wait": None}, {}), ({"wait": 0}, {"timeout": -1}), ({}, {})]:
        lock = actor(server).lock("k", **options)
        waits.append((lock, lock.start_acquire(**arguments)))
        server.await_waiters("k", len(waits))
    for lock, wait in waits:
        holder.release()
        assert wait.result(PATIENCE)
        holder = lock


def test_a_semaphore_admits_its_limit(server, actor):
    a, b, c = (actor(server).lock("k", limit=2) for _ in range(3))
    assert [lock.acquire(blocking=False) for lock in (a, a, b, c)] == [True, True, True, False]
    b.release()
    assert c.acquire(blocking=False)


def test_a_downgrade_admits_readers_and_a_nested_writer_is_refused(server, actor):
    with actor(server).lock("k") as writer:
        token, read = writer.token, actor(server).lock("k", shared=True).start_acquire()
        server.await_waiters("k", 1)
        writer.downgrade()
        assert read.result(PATIENCE)
        with pytest.raises(holdfast.WrongModeError), writer:
            pytest.fail("a writer beside a reader")
        assert (writer.token, server.info("k")["holders"][0]["holds"]) == (token, 1)


def test_several_keys_are_taken_all_or_none(server, actor):
    both = actor(server).lock(["x", b"y"])
    with actor(server).lock("y"):
        assert not both.acquire(blocking=False)
        assert both.locked()
        assert not server.admin.exists("x")
        wait = both.start_acquire()
        server.await_waiters("y", 1)
    assert wait.result(PATIENCE)
    assert both.grant.tokens == {key: server.holder(key)["token"] for key in ("x", b"y")}
    with both:
        pass
    assert server.admin.dbsize() == 2
    both.release()
    assert server.admin.dbsize() == 0


def test_a_cycle_of_owners_is_a_deadlock_error(server, actor):
    a, b = actor(server), actor(server)
    a.lock("x", owner="a", detect=True).acquire()
    with b.lock("y", owner="b", detect=True):
        assert server.holder("y")["owner"] == "b"
        wait = a.lock("y", owner="a", detect=True).start_acquire()
        server.await_waiters("y", 1)
        with pytest.raises(holdfast.DeadlockError):
            b.lock("x", owner="b", detect=True).acquire()
    assert wait.result(PATIENCE)


def test_one_owner_cannot_hold_a_key_twice_over(server, actor):
    client = actor(server)
    again = client.lock("k", owner="job")
    with client.lock("k", owner="job"), pytest.raises(holdfast.LockError, match="already holds"):
        again.acquire()
    assert again.acquire(blocking=False)


def test_renew_lengthens_a_lease(server, actor):
    with actor(server).lock("k", watchdog=False) as lock:
        lock.renew(3600)
        assert 3000 < lock.grant.ttl <= 3600
        assert server.holder("k")["ttl-ms"] > 3_000_000


def test_waiters_and_holders_do_not_depend_on_room_in_the_pool(server, actor):
    holder, crowded = actor(server).lock("k"), actor(server, max_connections=1)
    subscriber = crowded.client.pubsub()
    crowded.run(lambda: subscriber.subscribe("uses up the pool"))
    with holder:
        lock = crowded.lock("k")
        wait = lock.start_acquire()
        server.await_waiters("k", 1)
    assert wait.result(PATIENCE)
    lock.release()
    assert not server.admin.exists("k")


def test_a_request_and_a_reply_larger_than_a_sockets_buffer_arrive_whole(server, actor):
    home, keys = actor(server), [f"{n}é\r\n".ljust(8000) for n in range(1000)]
    with home.lock(keys, retry_for=PATIENCE) as lock:
        assert server.holder(keys[-1])["token"] == lock.grant.tokens[keys[-1]]
    owners = [f"{n}\r\n".ljust(500, "x") for n in range(300)]
    for owner in owners:
        server.call("LOCK.ACQUIRE", "k", owner, 600_000, "SHARED")
    holders = home.run(lambda: home.package.holders(home.client, "k"))
    assert [holder.owner for holder in holders] == owners


def test_a_wait_outlasts_the_clients_socket_timeout_without_a_resend(server, actor):
    events = []
    server.call("LOCK.ACQUIRE", "k", "other", 1000)
    with actor(server, socket_timeout=0.1).lock("k", wait=None, on_event=events.append):
        assert [event.kind for event in events] == ["wait"]
