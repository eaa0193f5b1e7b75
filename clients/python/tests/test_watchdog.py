"""Renewal, and how a holder hears of a loss."""

import re
from queue import SimpleQueue

import pytest

import holdfast
from harness.servers import PATIENCE


def test_with_the_server_stopped_the_holder_hears_before_the_lease_ends(server, actor):
    losses = SimpleQueue()
    lock = actor(server).lock("k", lease=10, on_lost=losses.put)
    lock.acquire()
    token = lock.token
    server.pause()
    loss = losses.get(timeout=PATIENCE)
    server.resume()
    assert server.call("LOCK.CHECK", "k", token) > 0
    assert str(loss).startswith("lock 'k' was lost: it was not renewed: the server did not answer")
    assert lock.lost
    assert not lock.owned()
    with pytest.raises(holdfast.LockLostError):
        lock.release()
    assert not server.admin.exists("k")
    assert losses.empty()


def test_with_the_server_dead_the_holder_hears_and_release_reports_the_loss(server, actor):
    losses = SimpleQueue()
    lock = actor(server, retry=None).lock("k", lease=2, on_lost=losses.put)
    lock.acquire()
    server.kill()
    assert re.search("not renewed: .* connecting to", str(losses.get(timeout=PATIENCE)))
    with pytest.raises(holdfast.LockLostError):
        lock.release()


def test_the_watchdog_finds_that_one_of_the_keys_was_broken(server, actor):
    losses = SimpleQueue()
    lock = actor(server).lock(["x", "y"], lease=3, on_lost=losses.put)
    lock.acquire()
    server.call("LOCK.BREAK", "y", "ALL")
    assert "NOTHELD the lock is free" in str(losses.get(timeout=PATIENCE))
    with pytest.raises(holdfast.LockLostError):
        lock.release()
    assert server.admin.dbsize() == 0


@pytest.mark.parametrize("method", ["renew", "downgrade", "release"])
def test_no_call_hides_a_loss_or_touches_the_next_holder(server, actor, method):
    lock = actor(server).lock("k")
    lock.acquire()
    server.call("LOCK.BREAK", "k", "ALL")
    with actor(server).lock("k") as successor:
        with pytest.raises(holdfast.LockLostError):
            getattr(lock, method)()
        assert not lock.owned()
        if method != "release":
            with pytest.raises(holdfast.LockLostError, match="another owner"):
                lock.acquire()
        assert successor.owned()


def test_without_the_watchdog_a_lease_lapses(server, actor):
    losses = SimpleQueue()
    lock = actor(server).lock("k", lease=1, watchdog=False, on_lost=losses.put)
    lock.acquire()
    assert actor(server).lock("k").acquire()
    assert lock.lost
    assert "not renewed: its renewal is manual" in str(losses.get(timeout=PATIENCE))
    assert server.stat("renewals") == 0


def test_a_loss_does_not_mask_the_exception_of_the_block(server, actor):
    def fail_after_a_break():
        with actor(server).lock("k"):
            server.call("LOCK.BREAK", "k", "ALL")
            raise KeyError

    with pytest.raises(KeyError):
        fail_after_a_break()
