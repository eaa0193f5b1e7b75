"""An acquire that gives up leaves no holder, whatever its process or its owner does next."""

import subprocess
import sys
from pathlib import Path
from queue import SimpleQueue

import pytest
import redis

import holdfast
from harness.proxy import first
from harness.servers import PATIENCE, Group, until


@pytest.mark.parametrize("owner", ["", "job"])
def test_a_script_that_exits_while_the_server_is_stopped(start, kind, owner):
    # No new connection gets past the login.
    server = start("user app on >secret ~* +@all")
    url = server.url.replace("//", "//app:secret@")
    command = [sys.executable, Path(__file__).parent / "programs/giving_up.py", url, kind, owner]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as script:
        assert script.stdout.readline() == "connected\n"
        server.pause()
        assert script.communicate("go on\n", PATIENCE)[0] == "gave up\n"
    server.resume()
    until(lambda: server.calls("acquire") == 2 and len(server.admin.client_list()) == 1)
    assert server.admin.dbsize() == 0


def test_a_lost_reply_does_not_bar_an_owner_that_the_caller_named(server, actor, proxy):
    lossy = proxy(server, drop=first(b"LOCK.ACQUIRE"))
    lock = actor(lossy).lock("k", owner="job")
    for _ in range(2):
        with lock:
            pass
    assert (lossy.dropped, server.stat("grants")) == (1, 2)


def test_nor_does_a_stall_after_which_the_server_answers_every_copy(server, actor):
    events = SimpleQueue()
    lock = actor(server).lock("k", owner="job", wait=0, retry_for=PATIENCE, on_event=events.put)
    lock.locked()
    server.pause()
    wait = lock.start_acquire()
    assert events.get(timeout=PATIENCE).kind == "resend"
    server.resume()
    assert wait.result(PATIENCE)
    lock.release()
    assert lock.acquire()


def test_a_copy_that_stays_unanswered_cannot_take_the_lock_after_the_release(server, actor, proxy):
    lossy = proxy(server, drop=first(b"LOCK.ACQUIRE"), silent=True)
    with actor(lossy).lock("k", owner="job", wait=0, retry_for=PATIENCE):
        pass
    with pytest.raises(redis.ResponseError, match="barred"):
        server.call("LOCK.ACQUIRE", "k", "job", 60_000, "HOLDS", 1)


def test_a_named_owners_next_acquire_waits_for_its_release(start, actor):
    group = Group(start)
    lock = actor(group.primary).lock("k", owner="job", retry_for=0)
    lock.acquire()
    group.pause_replicas()
    with pytest.raises(holdfast.NotConfirmedError):
        lock.release()
    with pytest.raises(holdfast.LockError, match="is still releasing"):
        lock.acquire(blocking=False)
    wait = lock.start_acquire(timeout=PATIENCE)
    group.replicas[0].resume()
    assert wait.result(PATIENCE)
    assert lock.owned()
