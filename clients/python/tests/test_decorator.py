"""Whatever `@locked` wraps is locked while it runs, or is refused with the cure."""

import asyncio
import functools
from contextlib import asynccontextmanager, contextmanager

import celery
import pytest
import redis
import redis.asyncio

import holdfast
from harness.servers import until


def plain():
    pass


async def coroutine():
    pass


def generator():
    yield


async def async_generator():
    yield


class Callable:
    def __call__(self):
        pass


def passed_on(function):
    return functools.wraps(function)(lambda *args: function(*args))


def job(*_):
    pass


def task(**options):
    return celery.Celery(set_as_current=False).task(shared=False, **options)(job)


def test_a_decorated_function_runs_under_its_lock_or_is_skipped(server):
    client = server.client(redis)

    @holdfast.locked(client, lambda n: f"job:{n}", skip=True)
    def job(n):
        return server.admin.keys()

    @holdfast.locked(client, "job:1", wait=0, skip=True)
    def nested():
        return holdfast.locked(client, "job:1", wait=0)(lambda: pytest.fail("two holders"))()

    assert (job(1), job.__name__, server.admin.dbsize()) == (["job:1"], "job", 0)
    # Only its own lock's being busy is skipped.
    with pytest.raises(holdfast.NotAcquiredError):
        nested()
    server.call("LOCK.ACQUIRE", "job:1", "other", 60_000)
    assert job(n=1) is None


def test_a_decorated_coroutine_runs_under_its_lock_or_is_skipped(server):
    @holdfast.locked(server.client(redis.asyncio), "k", skip=True)
    async def job():
        return server.admin.keys(), await job()

    # Twice, because a client made at import can meet several event loops.
    assert [asyncio.run(job()) for _ in range(2)] == [(["k"], None)] * 2
    until(lambda: len(server.admin.client_list()) == 1)


def test_every_way_to_call_what_it_accepts_is_locked(server):
    locked, app = holdfast.locked(server.client(redis), "k"), celery.Celery(set_as_current=False)
    app.conf.task_always_eager = True

    def keys(*_):
        return server.admin.keys()

    class Jobs:
        __call__ = method = locked(keys)
        of_class, static = classmethod(locked(keys)), staticmethod(locked(keys))
        value = property(locked(keys))

    calls = [Jobs(), Jobs().method, Jobs.of_class, Jobs().static, lambda: Jobs().value]
    calls += map(locked, [functools.partial(keys, 1), functools.cache(keys), passed_on(keys)])
    for bind in (False, True):
        work = app.task(name=f"job {bind}", bind=bind, shared=False)(locked(keys))
        calls += [work, work.run, lambda work=work: work.delay().result]
        calls += [lambda work=work: work.apply_async().result]
    assert [call() for call in calls] == [["k"]] * len(calls)


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (task, "below @app.task"),
        (lambda: task(bind=True), "below @app.task"),
        (lambda: celery.shared_task(plain), "below @app.task"),
        (lambda: passed_on(task()), "below @app.task"),
        (lambda: functools.partial(task()), "below @app.task"),
        (lambda: classmethod(plain), "directly above `def`"),
        (lambda: staticmethod(plain), "directly above `def`"),
        (lambda: property(plain), "directly above `def`"),
        (lambda: Callable, "on a method"),
        (Callable, "on a method"),
        (lambda: generator, "`with` statement inside it"),
        (lambda: functools.partial(generator), "`with` statement inside it"),
        (lambda: async_generator, "`with` statement inside it"),
        (lambda: coroutine, r"redis\.asyncio"),
    ],
)
def test_what_could_run_unlocked_is_refused_at_once(make, cure):
    with pytest.raises(TypeError, match=cure):
        holdfast.locked(redis.Redis(), "k")(make())


def test_a_call_that_returns_work_for_later_is_refused(server):
    for function, cure in [
        (lambda: coroutine(), "directly above its `async def`"),
        (passed_on(coroutine), "directly above its `async def`"),
        (lambda: generator(), "`with` statement inside it"),
        (lambda: async_generator(), "`with` statement inside it"),
        (contextmanager(generator), "`with` statement inside it"),
        (asynccontextmanager(async_generator), "`with` statement inside it"),
    ]:

        async def awaited(function=function):
            return function()

        with pytest.raises(TypeError, match=cure):
            holdfast.locked(server.client(redis), "k")(function)()
        with pytest.raises(TypeError, match=cure):
            asyncio.run(holdfast.locked(server.client(redis.asyncio), "k")(awaited)())
    assert server.admin.dbsize() == 0


def test_a_generator_expression_over_what_was_read_under_the_lock_is_returned(server):
    @holdfast.locked(server.client(redis), "k")
    def keys():
        found = server.admin.keys()
        return (key.upper() for key in found)

    assert list(keys()) == ["K"]
