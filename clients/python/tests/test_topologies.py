"""Replicas, Sentinel and Cluster."""

from functools import partial
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
import redis
from redis.exceptions import RedisClusterException

from harness.servers import HOST, PATIENCE, Cluster, Sentinel


@pytest.mark.parametrize("topology", [Sentinel, Cluster])
def test_each_kind_of_lock_is_waited_for_renewed_and_released(start, actor, topology):
    group = topology(start)
    a, b = actor(group), actor(group)
    # In the cluster, the slots of {a} and {b} are on different nodes.
    for keys, options in [
        (["{a}"], {}),
        (["{b}"], {"shared": True}),
        (["{a}"], {"limit": 2}),
        (["{b}"], {"ephemeral": True, "linger": 30}),
        (["{a}x", "{a}y"], {}),
    ]:
        primary, lock = group.primary_of(keys[0]), b.lock(keys, **options)
        with a.lock(keys[0]):
            wait = lock.start_acquire()
            primary.await_waiters(keys[0], 1)
        assert wait.result(PATIENCE)
        with lock:
            lock.renew()
            assert (lock.locked(), lock.owned()) == (True, True)
        lock.release()
        assert primary.admin.dbsize() == 0


@pytest.mark.parametrize("topology", [Sentinel, partial(Cluster, replicas=1)])
def test_a_holder_and_a_waiter_ride_out_a_failover(start, actor, topology):
    group = topology(start)
    waiter = actor(group).lock("k", wait=None)
    with actor(group).lock("k", retry_for=PATIENCE) as holder:
        token, wait = holder.token, waiter.start_acquire()
        group.primary_of("k").await_waiters("k", 1)
        group.fail_over("k")
        holder.renew()
        group.primary_of("k").await_waiters("k", 1)
    assert wait.result(PATIENCE)
    assert waiter.token > token


def test_a_holder_and_a_waiter_follow_a_slot_to_a_new_node(start, actor):
    cluster, keys = Cluster(start), ["{a}x", "{a}y"]
    waiter, target = actor(cluster).lock(keys[0], wait=None), cluster.primary_of("{b}")
    with actor(cluster).lock(keys) as holder:
        wait = waiter.start_acquire()
        cluster.primary_of(keys[0]).await_waiters(keys[0], 1)
        cluster.begin_move(keys[0], target)
        holder.renew()  # One key answers ASK, and the other is still at home.
        cluster.finish_move(keys[0], target)
        holder.renew()
        target.await_waiters(keys[0], 1)
    assert wait.result(PATIENCE)
    assert target.holder(keys[0])["token"] == waiter.token


@pytest.mark.parametrize("kind", ["asyncio"])
def test_a_first_wait_outlasts_a_cluster_that_is_down(start, actor):
    cluster, events = Cluster(start), SimpleQueue()
    seed = cluster.nodes()[0]
    seed.kill()
    wait = actor(cluster).lock("k", wait=None, on_event=events.put).start_acquire()
    assert events.get(timeout=PATIENCE).kind == "resend"
    seed.restart()
    assert wait.result(PATIENCE)


@pytest.mark.parametrize("kind", ["asyncio"])
def test_a_cluster_client_that_can_never_connect_does_not_wait(start, server, actor):
    not_a_cluster = SimpleNamespace(client=partial(Cluster.client_at, server.port))
    for home, cause in [
        (actor(Cluster(start), username="nobody", password="x"), "invalid username-password"),
        (actor(not_a_cluster), "not enabled"),
    ]:
        with pytest.raises((redis.AuthenticationError, RedisClusterException), match=cause):
            home.lock("k", wait=None).acquire()


def test_keys_in_two_slots_are_an_error_and_not_busy(start, actor):
    with pytest.raises(redis.exceptions.ClusterCrossSlotError):
        actor(Cluster(start)).lock(["a", "b"]).acquire()


def test_a_primary_that_was_demoted_ends_a_wait_with_an_error(start, actor):
    primary, successor = start(), start()
    primary.call("LOCK.ACQUIRE", "k", "other", 60_000)
    wait = actor(primary).lock("k", wait=4).start_acquire()
    primary.await_waiters("k", 1)
    primary.call("REPLICAOF", HOST, successor.port)
    with pytest.raises(redis.ReadOnlyError):
        wait.result(PATIENCE)


def test_the_url_of_a_node_leads_to_the_others_but_a_plain_client_stays_there(start, actor):
    cluster = Cluster(start)
    seed, other = cluster.primary_of("{b}"), cluster.primary_of("{a}")
    home = actor(seed)
    with pytest.raises(redis.ResponseError, match=f":{other.port}"):
        home.lock("{a}").acquire()
    home.client = home.package.from_url(seed.url)
    with home.lock("{b}"):
        pass
    seed.kill()
    with home.lock("{a}") as lock:
        assert other.holder("{a}")["token"] == lock.token
