"""Each test runs against redis-py's `Lock` and against ours, except where they must differ."""

import inspect
import threading

import pytest
import redis.asyncio.lock
import redis.lock
from redis.exceptions import LockError, LockNotOwnedError

import holdfast
from harness.actors import RemoteLock
from harness.servers import PATIENCE, until

THEIRS = {"threads": redis.lock.Lock, "asyncio": redis.asyncio.lock.Lock}
OURS = {"threads": holdfast.compat.Lock, "asyncio": holdfast.compat.asyncio.Lock}
only_ours = pytest.mark.parametrize("make", ["holdfast"], indirect=True)


@pytest.fixture(params=["redis-py", "holdfast"])
def make(request, server, actor, kind):
    """Each lock has a client of its own, on a thread of its own."""
    lock_class = (OURS if request.param == "holdfast" else THEIRS)[kind]

    def lock(**options):
        home = actor(server, decode_responses=options.pop("decode_responses", False))
        made = home.run(lambda: home.client.lock("k", lock_class=lock_class, **options))
        return RemoteLock(home, made)

    return lock


def token_of(lock):
    return lock._run(lambda: lock._lock.local.token)


def test_ours_take_every_argument_of_theirs_with_its_default(kind):
    for name, method in inspect.getmembers(THEIRS[kind], inspect.isfunction):
        theirs = inspect.signature(method).parameters.values()
        ours = inspect.signature(getattr(OURS[kind], name)).parameters.values()
        assert [(p.name, p.default) for p in ours][: len(theirs)] == [
            (p.name, p.default) for p in theirs
        ], name


@pytest.mark.parametrize("options", [{}, {"timeout": 50, "decode_responses": True}])
def test_one_holds_it_and_cannot_take_it_again(server, make, options):
    a, b = make(**options), make(blocking=False)
    assert (a.locked(), a.owned(), token_of(a)) == (False, False, None)
    assert a.acquire() is True
    assert isinstance(token_of(a), bytes)
    assert (b.acquire(), a.acquire(blocking=False)) == (False, False)
    assert b.acquire(blocking=True, blocking_timeout=0.05) is False
    assert (a.locked(), a.owned(), b.locked(), b.owned()) == (True, True, True, False)
    assert a.release() is None
    assert (token_of(a), server.admin.dbsize()) == (None, 0)


def test_it_waits_by_default_and_a_with_statement_raises_when_the_wait_ends(make):
    waiter = make()
    with make():
        wait = waiter.start_acquire()
        with pytest.raises(LockError, match="Unable to acquire"), make(blocking_timeout=0.2):
            pytest.fail("two holders")
        assert not wait.done()
    assert wait.result(PATIENCE)


def test_a_timeout_is_not_renewed_and_each_later_call_says_so(server, make):
    lock = make(timeout=1)
    lock.acquire()
    with make():
        assert not lock.owned()
        for call in (lock.reacquire, lambda: lock.extend(5), lock.release):
            with pytest.raises(LockNotOwnedError, match="no longer owned"):
                call()
        assert server.admin.exists("k")


def test_extend_adds_or_replaces_and_reacquire_starts_again(server, make):
    with make(timeout=100) as lock:
        assert lock.extend(100) is True
        assert 140_000 < server.admin.pttl("k") <= 201_000
        assert lock.extend(300, replace_ttl=True) is True
        assert 240_000 < server.admin.pttl("k") <= 300_001
    with make(timeout=100) as lock:
        until(lambda: server.admin.pttl("k") < 99_900)
        before = server.call("PEXPIRETIME", "k")
        assert lock.reacquire() is True
        assert server.call("PEXPIRETIME", "k") > before


def test_calls_that_make_no_sense_raise_a_plain_lock_error(make):
    lock = make()
    for call in (lock.release, lock.reacquire, lambda: lock.extend(1)):
        with pytest.raises(LockError, match="unlocked") as caught:
            call()
        assert caught.type is LockError
    with lock, pytest.raises(LockError, match="no timeout"):
        lock.extend(1)


def test_a_chosen_token_admits_one_and_lets_another_process_release(server, make):
    a, b = make(timeout=50), make(timeout=50)
    assert a.acquire(token="host") is True
    assert (token_of(a), b.acquire(token="host", blocking=False)) == (b"host", False)
    with pytest.raises(LockNotOwnedError):
        b.do_release("hos")
    b.do_release("host")
    assert server.admin.dbsize() == 0


def test_the_token_that_it_made_up_can_be_handed_on(server, make):
    a, b = make(timeout=50), make(timeout=50, thread_local=False)
    a.acquire()
    b.local.token = token_of(a)
    assert (b.owned(), b.extend(1)) == (True, True)
    b.release()
    assert server.admin.dbsize() == 0


@pytest.mark.parametrize("kind", ["threads"])
def test_without_thread_local_another_thread_releases(server, make):
    lock = make(thread_local=False)
    lock.acquire()
    thread = threading.Thread(target=lock._lock.release)
    thread.start()
    thread.join()
    assert server.admin.dbsize() == 0


@only_ours
def test_with_no_timeout_ours_has_a_lease_that_is_renewed(server, make):
    server.admin.config_set("lock.max-lease-ms", 3000)
    with make() as lock:
        until(lambda: server.stat("renewals") >= 2)
        assert lock.owned()


@only_ours
def test_ours_never_shortens_a_lease(server, make):
    with make(timeout=100) as lock:
        lock.extend(1, replace_ttl=True)
        assert server.admin.pttl("k") > 30_000


def test_a_key_that_was_overwritten_is_a_lock_that_is_no_longer_owned(server, make):
    lock, other = make(timeout=100), make(timeout=100)
    lock.acquire(token="host")
    server.admin.set("k", "text")
    assert (lock.owned(), lock.locked()) == (False, True)
    for call in (lambda: lock.extend(5), lock.reacquire, lambda: other.do_release("host")):
        with pytest.raises(LockNotOwnedError):
            call()
    with pytest.raises(LockNotOwnedError):
        lock.release()


@only_ours
def test_ours_names_a_time_that_is_no_number(make):
    for argument in ("timeout", "blocking_timeout"):
        with pytest.raises(TypeError, match=f"^{argument} must be a number of seconds"):
            make(**{argument: "5"}).acquire()
    with make(timeout=5) as lock, pytest.raises(TypeError, match="must be a number of seconds"):
        lock.extend("5")
