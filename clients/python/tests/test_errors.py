"""Mistakes get one line that names the cause, and never a password."""

import asyncio
import socket
import traceback
from queue import SimpleQueue

import fakeredis
import pytest
import redis

import holdfast
import holdfast.asyncio
from harness.actors import Actor
from harness.servers import HOST, PATIENCE, until

PASSWORD = "hunter2"


def assert_one_clear_line(error, cause):
    assert cause in str(error)
    assert "\n" not in str(error)
    assert PASSWORD not in "".join(traceback.format_exception(error))


@pytest.fixture
def failure_at(kind):
    def acquire(url):
        package = holdfast.asyncio if kind == "asyncio" else holdfast
        actor = Actor(kind, lambda _: package.from_url(url))
        error = actor.lock("k", wait=0, retry_for=0).start_acquire().exception()
        actor.close()
        return error

    return acquire


def test_nothing_listens_at_the_url(failure_at):
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        address = f"{HOST}:{deaf.getsockname()[1]}"
        error = failure_at(f"redis://:{PASSWORD}@{address}")
    assert isinstance(error, redis.ConnectionError)
    assert_one_clear_line(error, f"connecting to {address}")


def test_nothing_listens_at_the_sentinels_address(kind):
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        port, login = deaf.getsockname()[1], {"password": PASSWORD}
        actor = Actor(
            kind, lambda it: it.Sentinel([(HOST, port)], sentinel_kwargs=login).master_for("locks")
        )
        error = actor.lock("k", wait=0, retry_for=0).start_acquire().exception()
        actor.close()
    assert isinstance(error, redis.ConnectionError)
    assert_one_clear_line(error, f"connecting to {HOST}:{port}")


def test_a_wrong_password(start, failure_at):
    error = failure_at(f"redis://app:{PASSWORD}@{HOST}:{start('user app on >other').port}")
    assert isinstance(error, redis.AuthenticationError)
    assert_one_clear_line(error, "invalid username-password pair")


def test_a_server_without_the_module(start, failure_at):
    server = start(f"user app on >{PASSWORD} ~* +@all", module=False)
    error = failure_at(f"redis://app:{PASSWORD}@{HOST}:{server.port}")
    assert isinstance(error, holdfast.ModuleMissingError)
    assert_one_clear_line(error, "does not have the Holdfast module")


@pytest.mark.parametrize("package", [holdfast, holdfast.asyncio])
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"http://:{PASSWORD}@localhost", "must start with redis://"),
        (f"redis://:{PASSWORD}/x@localhost", "an @ after its host"),
        (f"redis://:{PASSWORD}", "bad port"),
        (f"redis://?password=x&{PASSWORD}", "parameter"),
        (f"redis://?password=x&socket_timeout={PASSWORD}", "parameter"),
        (f"redis://?password=x&ssl_ca_certs={PASSWORD}", "parameter"),
        (f"redis://:{PASSWORD}%ff@localhost", "UTF-8"),
        (f"redis://:x@{PASSWORD}#y@localhost", "an @ after its host"),
        (f"redis://:{PASSWORD}@localhost/locks", "database that is not a number"),
        (f"redis://:{PASSWORD}@localhost/1?db=2", "two databases"),
    ],
)
def test_a_malformed_url(package, url, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        package.from_url(url)
    assert_one_clear_line(caught.value, cause)


@pytest.mark.parametrize(
    "options",
    [
        {"name": []},
        {"name": 42},
        {"name": None},
        {"name": ["x", 42]},
        {"owner": 42},
        {"shared": "no"},
        {"watchdog": None},
        {"ephemeral": 0.5},
        {"weight": 1.0},
        {"on_event": asyncio.sleep},
        {"lease": 0},
        {"lease": float("nan")},
        {"lease": "60"},
        {"wait": -2},
        {"limit": 0},
        {"limit": 2, "name": ["x", "y"]},
        {"detect": True},
        {"linger": 5},
        {"leese": 1},
        {"on_lost": "stop"},
        {"on_event": "count"},
        {"weight": 2},
        {"weight": 3, "limit": 2},
        {"min_hold": -1},
        {"max_hold": 0},
        {"label": 7},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(options))} "):
        holdfast.Lock(redis.Redis(), **{"name": "k"} | options)


def test_a_flag_may_be_a_number_and_none_if_it_is_off_by_default(server):
    flags = dict.fromkeys(["shared", "detect", "ephemeral", "skip"])
    info = holdfast.locked(server.client(redis), "k", watchdog=1, **flags)(server.info)("k")
    assert (info["mode"], info["holders"][0]["ephemeral"]) == ("exclusive", 0)


def test_every_other_bad_argument_is_named(server, actor):
    home = actor(server)
    package, client = home.package, home.client
    lock, hold = home.lock("k"), home.make("acquire", "held")
    semaphore = home.make("Semaphore", "permits")

    def call(name, *arguments, **options):
        return lambda: home.run(lambda: getattr(package, name)(*arguments, **options))

    def watch():
        leaders = package.watch(client, ["k"])
        return anext(leaders).send(None) if home.asynchronous else leaders

    for name, mistake in [
        ("client", call("acquire", f"redis://:{PASSWORD}@{HOST}", "k")),
        ("client", call("holders", None, "k")),
        ("name", call("acquire", client, 42)),
        ("name", call("holders", client, 42)),
        ("name", lambda: home.run(watch)),
        ("name", lambda: holdfast.locked(client, 42)),
        ("skip", lambda: holdfast.locked(client, "k", skip="no")),
        ("retry_for", call("holders", client, "k", retry_for="5")),
        ("text", call("resume", client, None)),
        ("value", call("Semaphore", client, "k", "2")),
        ("url", call("from_url", f"redis://:{PASSWORD}@{HOST}".encode())),
        ("blocking", lambda: lock.acquire("no")),
        ("timeout", lambda: lock.acquire(timeout="5")),
        ("timeout", lambda: semaphore.acquire(timeout="5")),
        ("n", lambda: semaphore.release("2")),
        ("lease", lambda: hold.renew("5")),
        ("shared", lambda: hold.reenter(shared="no")),
    ]:
        with pytest.raises(TypeError, match=f"^{name} must be ") as caught:
            mistake()
        assert PASSWORD not in str(caught.value)
    assert server.admin.keys() == ["held"]


def test_the_wrong_kind_of_client_is_refused():
    def fake(library, kind):
        return library.Redis(connection_pool=library.ConnectionPool(connection_class=kind))

    with pytest.raises(TypeError, match="fakeredis has no LOCK commands"):
        holdfast.Lock(fake(redis, fakeredis.FakeRedisConnection), "k")
    with pytest.raises(TypeError, match="fakeredis has no LOCK commands"):
        holdfast.asyncio.Lock(fake(redis.asyncio, fakeredis.FakeAsyncRedisConnection), "k")
    with pytest.raises(TypeError, match=r"not redis\.asyncio"):
        holdfast.Lock(redis.asyncio.Redis(), "k")
    with pytest.raises(TypeError, match=r"not redis\.client"):
        holdfast.asyncio.Lock(redis.Redis(), "k")


def test_a_server_error_is_raised_and_not_taken_for_busy(server, actor):
    server.admin.set("k", "a string lock")
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        actor(server).lock("k").acquire(blocking=False)
    with pytest.raises(ValueError, match="non-blocking"):
        actor(server).lock("k").acquire(blocking=False, timeout=1)


# In database 1, it is the SELECT of a new connection that gets the error.
@pytest.mark.parametrize("db", [0, 1])
def test_a_wait_outlasts_a_script_that_keeps_the_server_busy(start, actor, db):
    server, events = start("busy-reply-threshold 1"), SimpleQueue()
    lock = actor(server, db=db).lock("k", wait=None, on_event=events.put)
    with socket.create_connection((HOST, server.port)) as script:
        script.sendall(b'EVAL "while true do end" 0\r\n')
        until(lambda: is_busy(server))
        wait = lock.start_acquire()
        first = events.get(timeout=PATIENCE)
        server.admin.script_kill()
    assert (first.kind, first.cause) == ("resend", "BUSY")
    assert wait.result(PATIENCE)


def is_busy(server):
    (reply,) = server.admin.pipeline(transaction=False).ping().execute(raise_on_error=False)
    return "BUSY" in str(reply)
