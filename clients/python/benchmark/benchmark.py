"""Measures holdfast beside redis-py's `Lock`, and prints a row of the docs for each."""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import redis

import holdfast

ROUNDS = 3
SECONDS = 2

Maker = Callable[[redis.Redis], AbstractContextManager[object]]
LOCKS: dict[str, Maker] = {
    "Holdfast": lambda client: holdfast.Lock(client, "k", wait=None),
    "redis-py": lambda client: client.lock("k", timeout=60),
    "redis-py, `sleep=0.001`": lambda client: client.lock("k", timeout=60, sleep=0.001),
}


class Load(NamedTuple):
    processes: int
    hold: float


class Round(NamedTuple):
    per_second: float
    longest_wait: float


LOADS = [Load(1, 0), Load(32, 0), Load(32, 0.001)]


def contend(url: str, name: str, hold: float, barrier: Any, results: Any) -> None:
    """Count only the grants within the round, so that no lock pays for its stragglers' sleep."""
    client = redis.Redis.from_url(url)
    with LOCKS[name](client):
        pass
    barrier.wait()
    grants, longest_wait = 0, 0.0
    end = time.monotonic() + SECONDS
    while (asked := time.monotonic()) < end:
        with LOCKS[name](client):
            granted = time.monotonic()
            if hold:
                time.sleep(hold)
        grants += granted < end
        longest_wait = max(longest_wait, granted - asked)
    results.put((grants, longest_wait))


def measure(url: str, name: str, load: Load) -> Round:
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(load.processes), context.SimpleQueue()
    arguments = (url, name, load.hold, barrier, results)
    workers = [context.Process(target=contend, args=arguments) for _ in range(load.processes)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        sys.exit(f"a worker failed with {name}")
    grants, waits = zip(*(results.get() for _ in workers), strict=True)
    return Round(sum(grants) / SECONDS, max(waits))


def main() -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    rounds: dict[tuple[str, Load], list[Round]] = {(n, load): [] for load in LOADS for n in LOCKS}
    with closing(import_module("harness.testbed").Testbed()) as testbed:
        url = f"redis://127.0.0.1:{testbed.server()['port']}"
        for _ in range(ROUNDS):
            for (name, load), results in rounds.items():
                results.append(measure(url, name, load))
    for name in LOCKS:
        figures = [statistics.median(it.per_second for it in rounds[name, load]) for load in LOADS]
        figures.append(1000 * max(it.longest_wait for it in rounds[name, LOADS[-1]]))
        print(f"| Python: {name} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
