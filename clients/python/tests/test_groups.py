"""A primary whose replicas stop confirming."""

import pytest

import holdfast
from harness.servers import PATIENCE, Group, until


def test_an_acquire_gives_up_and_releases_or_waits_until_the_replicas_answer(start, actor):
    group = Group(start)
    primary, a = group.primary, actor(group.primary)
    # The server leaves an unconfirmed re-entry in place, as it does a grant that was resent.
    primary.call("LOCK.ACQUIRE", "k", "me", 60_000)
    group.pause_replicas()
    with pytest.raises(holdfast.NotConfirmedError, match="UNCONFIRMED"):
        a.lock("k", owner="me", retry_for=0).acquire(blocking=False)
    assert (primary.stat("reentries"), primary.stat("releases")) == (1, 1)

    lock = a.lock("k", retry_for=0, wait=PATIENCE)
    wait = lock.start_acquire()
    primary.await_waiters("k", 1)
    group.replicas[0].resume()
    assert wait.result(PATIENCE)
    assert (primary.holder("k")["token"], primary.holder("k")["holds"]) == (lock.token, 1)


def test_a_renewal_that_is_resent_closes_no_connection_that_its_grant_is_bound_to(start, actor):
    group = Group(start)
    a = actor(group.primary)
    with a.lock("k", ephemeral=True, linger=0, retry_for=PATIENCE) as lock:
        group.pause_replicas()
        renewal = a.start(lock._lock.renew)
        until(lambda: group.primary.stat("noquorum_errors") > 1)
        group.replicas[0].resume()
        renewal.result(PATIENCE)
        assert lock.owned()


def test_a_check_that_cannot_be_answered_is_an_error_and_no_loss(start, actor):
    group = Group(start)
    with actor(group.primary).lock("k", retry_for=0) as lock:
        group.pause_replicas()
        until(lambda: group.primary.stat("can_grant") == 0)
        with pytest.raises(holdfast.NotConfirmedError, match="NOQUORUM"):
            lock.owned()
        group.replicas[0].resume()
        until(lambda: group.primary.stat("can_grant") == 1)
        assert lock.owned()


def test_the_release_of_a_lock_that_counts_as_lost_is_resent_too(start, actor):
    group = Group(start)
    lock = actor(group.primary).lock("k", max_hold=1, retry_for=PATIENCE)
    lock.acquire()
    group.pause_replicas()
    until(lambda: lock.lost)
    with pytest.raises(holdfast.LockLostError):
        lock.release()
    until(lambda: group.primary.calls("release") > 2)
