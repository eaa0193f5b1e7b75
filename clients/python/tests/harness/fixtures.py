"""Fixtures, which stop whatever they start."""

import logging
from contextlib import ExitStack, closing

import pytest

from harness.actors import Actor
from harness.proxy import Proxy
from harness.servers import Launcher
from harness.testbed import Testbed

# Locks that a test left held would report their loss in the middle of pytest's output.
logging.getLogger("holdfast").addHandler(logging.NullHandler())


def pytest_addoption(parser):
    parser.addoption("--library", default="redis", help="whose clients to use: redis or valkey")


@pytest.fixture
def start():
    with closing(Testbed()) as testbed:
        yield Launcher(testbed)


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def proxy():
    return Proxy


@pytest.fixture(params=["threads", "asyncio"])
def kind(request):
    return request.param


@pytest.fixture
def actor(start, kind, pytestconfig):
    """`actor(target)` has its own client, with the library's default settings unless told."""
    with ExitStack() as stack:

        def make(target, **settings):
            made = Actor(
                kind,
                lambda library: target.client(library, **settings),
                pytestconfig.getoption("library"),
            )
            return stack.enter_context(closing(made))

        yield make
