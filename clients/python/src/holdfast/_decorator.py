"""Runs a function or a coroutine under a lock."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, cast

from holdfast._blocking import functions as blocking
from holdfast._core.clients import check_client
from holdfast._core.options import Name, Options, Settings, keys_of
from holdfast.asyncio import _functions as awaited
from holdfast.errors import NotAcquiredError

Function = TypeVar("Function", bound=Callable[..., Any])


def locked(
    client: Any,
    name: Name | Callable[..., Name],
    *,
    skip: bool = False,
    **options: Unpack[Settings],
) -> Callable[[Function], Function]:
    """Hold a lock during each call. It is not reentrant.

    Args:
        client: For a coroutine function, an asyncio client.
        name: The key or keys, or a function of the call's arguments that returns them.
        skip: If the lock is busy, return None instead of raising. `wait` is then 0 by default.
        options: See `holdfast.Settings`.
    """
    if skip:
        options.setdefault("wait", 0)
    fixed = ("",) if callable(name) else keys_of(name)
    Options(fixed, **options)  # A bad option fails here, and not at the first call.

    def name_for(args: Any, kwargs: Any) -> Name:
        return name(*args, **kwargs) if callable(name) else fixed

    def decorate(function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator runs after its call has returned: use `with` inside it")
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
                return function(*args, **kwargs)

        async def call_and_await(*args: Any, **kwargs: Any) -> Any:
            try:
                hold = await awaited.acquire(client, name_for(args, kwargs), **options)
            except NotAcquiredError:
                if skip:
                    return None
                raise
            async with hold:
                return await function(*args, **kwargs)

        return cast(Function, functools.wraps(function)(call_and_await if is_coroutine else call))

    return decorate
