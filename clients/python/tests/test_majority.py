"""Majority mode, on three nodes."""

import pytest

import holdfast
from harness.servers import PATIENCE, Majority, until
from holdfast._core import commands, exchange, wire

LEASE = Majority.LEASE


def test_several_keys_are_renewed_and_reentered_with_and_without_wait(start, actor):
    group = Majority(start)
    a = actor(group.primary)
    for replicas in (0, 2):
        with a.lock(["j", "k"], lease=LEASE, replicas=replicas, replica_timeout=5) as lock, lock:
            lock.renew()
            assert group.primary.holder("k")["holds"] == 2
        assert group.primary.admin.dbsize() == 0

    # A majority has this grant, but WAIT still counts for itself.
    group.replicas[1].pause()
    with pytest.raises(holdfast.NotConfirmedError, match="of 2 replicas"):
        a.lock("k", lease=LEASE, replicas=2).acquire()
    assert group.primary.admin.dbsize() == 0


def test_more_keys_are_renewed_than_a_server_reads_at_once(start, actor):
    primary = Majority(start).primary
    # Each renewal waits for a replica, so these are few and long. A server reads 16 KB.
    keys = [str(n).ljust(500) for n in range(80)]
    with actor(primary).lock(keys, lease=LEASE) as lock:
        lock.renew()
        assert primary.stat("renewals") >= len(keys)


@pytest.mark.parametrize("key", ["k", "k" * 100, "鍵" * 100, "🔒" * 50, b"\xff" * 100])
def test_at_most_1200_bytes_of_renewals_are_sent_at_a_time(key):
    renewal = commands.renew(key, "owner", 2**52, LEASE).words
    packets = [wire.pack(packet, str.encode)[0] for packet in exchange._packets([renewal] * 50)]
    assert max(map(len, packets)) <= 1200


def test_an_acquire_gives_up_and_releases_or_waits_until_the_replicas_answer(start, actor):
    group = Majority(start)
    primary, a = group.primary, actor(group.primary)
    # The server leaves an unconfirmed re-entry in place, as it does a grant that was resent.
    primary.call("LOCK.ACQUIRE", "k", "me", LEASE * 1000)
    group.pause_replicas()
    with pytest.raises(holdfast.NotConfirmedError, match="NOQUORUM"):
        a.lock("k", lease=LEASE, owner="me", retry_for=0).acquire(blocking=False)
    assert (primary.stat("unconfirmed_errors"), primary.stat("releases")) == (1, 1)

    lock = a.lock("k", lease=LEASE, retry_for=0, wait=PATIENCE)
    wait = lock.start_acquire()
    primary.await_waiters("k", 1)
    group.replicas[0].resume()
    assert wait.result(PATIENCE)
    assert (primary.holder("k")["token"], primary.holder("k")["holds"]) == (lock.token, 1)


def test_a_renewal_is_resent_on_the_connection_that_its_grant_is_bound_to(start, actor):
    group = Majority(start)
    a = actor(group.primary)
    with a.lock("k", lease=LEASE, ephemeral=True, linger=0, retry_for=PATIENCE) as lock:
        group.pause_replicas()
        renewal = a.start(lock._lock.renew)
        until(lambda: group.primary.stat("noquorum_errors") > 1)
        group.replicas[0].resume()
        renewal.result(PATIENCE)
        assert lock.owned()
