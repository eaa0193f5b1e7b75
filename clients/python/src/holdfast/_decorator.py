"""Runs a function or a coroutine under a lock, and refuses whatever would run outside it."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, cast

from holdfast._blocking import functions as blocking
from holdfast._core.clients import check_client
from holdfast._core.options import Name, Settings, check_flag, keys_of
from holdfast._core.terms import Terms
from holdfast.asyncio import _functions as awaited
from holdfast.errors import NotAcquiredError

Function = TypeVar("Function", bound=Callable[..., Any])
_FUNCTIONS = (
    types.FunctionType,
    types.MethodType,
    types.BuiltinFunctionType,
    functools.partial,
    functools._lru_cache_wrapper,
)
# The code of these has yet to run when a call returns them.
_DEFERRED = (
    types.CoroutineType,
    types.GeneratorType,
    types.AsyncGeneratorType,
    contextlib._GeneratorContextManagerBase,
)
_USE_WITH = "take the lock with a `with` statement inside it"


def locked(
    client: Any,
    name: Name | Callable[..., Name],
    *,
    skip: bool = False,
    **options: Unpack[Settings],
) -> Callable[[Function], Function]:
    """Hold a lock during each call. It is not reentrant. Put it directly above `def`.

    That is below `@app.task`, `@classmethod` or `@app.route`, since a decorator below this one may
    keep the function and call it without the lock. It raises `TypeError` for any other callable
    object, and for work that would run later: a generator, a coroutine that a plain function
    returns, or a `@contextmanager` block. A lazy value, such as a `map` or a generator expression,
    is returned as it is, and so is read after the release.

    Args:
        client: For a coroutine function, an asyncio client.
        name: The key or keys, or a function of the call's arguments that returns them.
        skip: If the lock is busy, return None instead of raising. `wait` is then 0 by default.
        options: See `holdfast.Settings`.
    """
    check_flag("skip", skip or False)
    if skip:
        options.setdefault("wait", 0)
    fixed = ("",) if callable(name) else keys_of(name)
    Terms(fixed, options)  # A bad option fails here, and not at the first call.

    def name_for(args: Any, kwargs: Any) -> Name:
        return name(*args, **kwargs) if callable(name) else fixed

    def decorate(function: Function) -> Function:
        _check_target(function)
        is_coroutine = inspect.iscoroutinefunction(function)
        check_client(client, asyncio=is_coroutine)

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                hold = blocking.acquire(client, name_for(args, kwargs), **options)
            except NotAcquiredError:
                if skip:
                    return None
                raise
            with hold:
                return _finished(function(*args, **kwargs))

        async def call_and_await(*args: Any, **kwargs: Any) -> Any:
            try:
                hold = await awaited.acquire(client, name_for(args, kwargs), **options)
            except NotAcquiredError:
                if skip:
                    return None
                raise
            async with hold:
                return _finished(await function(*args, **kwargs))

        return cast(Function, functools.wraps(function)(call_and_await if is_coroutine else call))

    return decorate


def _check_target(function: object) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"a generator runs after its call has returned: {_USE_WITH}")
    # An object such as a Celery task has ways to run its function that pass no outer wrapper.
    while isinstance(function, _FUNCTIONS):
        inner = "func" if isinstance(function, functools.partial) else "__wrapped__"
        if (function := getattr(function, inner, None)) is None:
            return
    raise TypeError(
        f"@locked needs a function, not a {type(function).__name__}: put it directly above `def`, "
        "below @app.task and any other decorator; in a class, put it on a method"
    )


def _finished(result: Any) -> Any:
    # A generator expression is a value like `map(...)`, and cannot be a function's hidden body.
    if not isinstance(result, _DEFERRED) or getattr(result, "__name__", "") == "<genexpr>":
        return result
    cure = _USE_WITH
    if isinstance(result, types.CoroutineType):
        result.close()
        cure = "put @locked directly above its `async def`"
    raise TypeError(
        f"the call returned a {type(result).__name__}, which would run unlocked: {cure}"
    )
