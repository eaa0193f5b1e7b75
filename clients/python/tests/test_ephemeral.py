"""Grants that are tied to a connection."""

import subprocess
import sys
from pathlib import Path
from queue import SimpleQueue

from harness.servers import PATIENCE, until


def test_the_connection_is_the_grants_own_and_closes_at_release(server, actor):
    holder = actor(server)
    with holder.lock("k", ephemeral=True, linger=0) as lock:
        bound = str(server.holder("k")["client-id"])
        assert lock.owned()
        holder.start(holder.client.connection_pool.disconnect).result(PATIENCE)
        with lock:
            assert server.holder("k")["ephemeral"] == 1
    until(lambda: bound not in [client["id"] for client in server.admin.client_list()])


def test_the_holder_relies_on_the_linger_only_and_binds_a_new_connection(server, actor):
    with actor(server).lock("k", lease=3600, ephemeral=True, linger=3) as lock:
        assert lock.grant.ttl < 3
        server.admin.client_kill_filter(_id=server.holder("k")["client-id"])
        until(lambda: server.holder("k")["ephemeral"] == 1)
        holder = server.holder("k")
        assert (holder["token"], holder["holds"]) == (lock.token, 1)
        assert holder["ttl-ms"] > 3_000_000


def test_the_default_linger_is_ten_seconds(server, actor):
    with actor(server).lock("k", ephemeral=True) as lock:
        lock.renew()
    assert server.stat("shortest_lease_ms") == 10_000


def test_with_no_linger_a_closed_connection_is_reported_as_a_loss(server, actor):
    losses = SimpleQueue()
    actor(server).lock("k", lease=3600, ephemeral=True, linger=0, on_lost=losses.put).acquire()
    server.admin.client_kill_filter(_id=server.holder("k")["client-id"])
    assert "NOTHELD" in str(losses.get(timeout=PATIENCE))


def test_a_forked_child_does_not_keep_the_grant_of_its_dead_parent_alive(server, kind):
    command = [sys.executable, Path(__file__).parent / "programs/forking.py", server.url, kind]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as parent:
        assert parent.stdout.readline() == "the child may count on 0\n"
        assert server.holder("k")["ephemeral"] == 1
        parent.kill()
        until(lambda: not server.admin.exists("k"))
