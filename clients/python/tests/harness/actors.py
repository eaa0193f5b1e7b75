"""An actor is one thread or one task, so that a test reads the same for both kinds of lock."""

import asyncio
import inspect
import threading
from concurrent.futures import Future
from importlib import import_module
from queue import SimpleQueue

import holdfast
import holdfast.asyncio
from harness.servers import PATIENCE


class Actor:
    def __init__(self, kind, connect, library="redis"):
        self.asynchronous = kind == "asyncio"
        self.package = holdfast.asyncio if self.asynchronous else holdfast
        self._inbox = SimpleQueue()
        serve = (lambda: asyncio.run(self._serve_task())) if self.asynchronous else self._serve
        threading.Thread(target=serve, daemon=True).start()
        library = import_module(f"{library}.asyncio" if self.asynchronous else library)
        self.client = self.start(lambda: connect(library)).result(PATIENCE)

    def start(self, action):
        future = Future()
        self._inbox.put((action, future))
        return future

    def lock(self, name, **options):
        return RemoteLock(self, self.package.Lock(self.client, name, **options))

    def make(self, factory, *args, **options):
        """Call the package's `factory` on the client, and return what it makes."""
        build = getattr(self.package, factory)
        return RemoteLock(self, self.run(lambda: build(self.client, *args, **options)))

    def run(self, action):
        return self.start(action).result(PATIENCE)

    def close(self):
        self.start(self.client.aclose if self.asynchronous else self.client.close)
        self._inbox.put(None)

    def _serve(self):
        for action, future in iter(self._inbox.get, None):
            try:
                future.set_result(action())
            except Exception as error:
                future.set_exception(error)

    async def _serve_task(self):
        while message := await asyncio.to_thread(self._inbox.get):
            action, future = message
            try:
                result = action()
                future.set_result(await result if inspect.iscoroutine(result) else result)
            except Exception as error:
                future.set_exception(error)


class RemoteLock:
    """Runs a lock's methods and reads its properties in its actor."""

    def __init__(self, actor, lock):
        self._actor = actor
        self._lock = lock

    def start_acquire(self, **arguments):
        return self._actor.start(lambda: self._lock.acquire(**arguments))

    def _run(self, action):
        return self._actor.run(action)

    def __getattr__(self, name):
        value = self._run(lambda: getattr(self._lock, name))
        if not callable(value):
            return value
        return lambda *args, **kwargs: self._run(lambda: value(*args, **kwargs))

    def __enter__(self):
        self.__getattr__("__aenter__" if self._actor.asynchronous else "__enter__")()
        return self

    def __exit__(self, *failure):
        self.__getattr__("__aexit__" if self._actor.asynchronous else "__exit__")(*failure)
