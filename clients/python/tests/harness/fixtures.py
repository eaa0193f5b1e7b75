"""Fixtures, which stop whatever they start."""

import logging
from contextlib import ExitStack, closing

import pytest

from harness.actors import Actor
from harness.proxy import Proxy
from harness.servers import Server

# Locks that a test left held would report their loss in the middle of pytest's output.
logging.getLogger("holdfast").addHandler(logging.NullHandler())


def _closing_all(make):
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(closing(make(*args, **kwargs)))


@pytest.fixture
def start():
    yield from _closing_all(Server)


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def proxy():
    yield from _closing_all(Proxy)


@pytest.fixture(params=["threads", "asyncio"])
def kind(request):
    return request.param


@pytest.fixture
def actor(start, kind):
    """`actor(target)` has its own client, with redis-py's default settings unless told."""

    def make(target, **settings):
        return Actor(kind, lambda library: target.client(library, **settings))

    yield from _closing_all(make)
