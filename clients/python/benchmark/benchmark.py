"""Measures holdfast beside redis-py's `Lock`. Usage: benchmark.py [PAGE]

It prints a table, and puts it between the markers in PAGE. docs/performance.md has the method.
"""

import logging
import multiprocessing
import os
import platform
import statistics
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from importlib import import_module
from pathlib import Path
from typing import Any

import redis

import holdfast

ROUNDS = 5
BLOCKS = 2000
PROCESSES = 32
CONTENDED_SECONDS = 3
HELD = 10_000
HELD_LEASE = 6

Maker = Callable[[redis.Redis], AbstractContextManager[object]]
LOCKS: dict[str, Maker] = {
    "holdfast": lambda client: holdfast.Lock(client, "k", wait=None),
    "redis-py": lambda client: client.lock("k", timeout=60),
    "redis-py, 1 ms": lambda client: client.lock("k", timeout=60, sleep=0.001),
}
# The commands inside redis-py's script are counted too, but are no requests.
REQUESTS = ("lock.", "set", "evalsha")


def uncontended(url: str) -> dict[str, float]:
    """Return the microseconds of one `with` block, the making of the lock included."""
    client = redis.Redis.from_url(url)
    times: dict[str, list[float]] = {"holdfast": [], "redis-py": []}
    for _ in range(ROUNDS):
        for name, taken in times.items():
            began = time.perf_counter()
            for _ in range(BLOCKS):
                with LOCKS[name](client):
                    pass
            taken.append((time.perf_counter() - began) / BLOCKS * 1e6)
    return {name: statistics.median(taken) for name, taken in times.items()}


def contend(url: str, name: str, work: float, barrier: Any, results: Any) -> None:
    client = redis.Redis.from_url(url)
    with LOCKS[name](client):
        pass
    barrier.wait()
    barrier.wait()
    grants, longest = 0, 0.0
    end = time.monotonic() + CONTENDED_SECONDS
    while (asked := time.monotonic()) < end:
        with LOCKS[name](client):
            longest = max(longest, time.monotonic() - asked)
            if work:
                time.sleep(work)
        grants += 1
    results.put((grants, longest, time.monotonic()))


def contended(url: str, admin: Any, name: str, work: float) -> tuple[float, float, float]:
    """Return the grants a second, the requests a grant, and the longest wait."""
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(PROCESSES + 1), context.SimpleQueue()
    arguments = (url, name, work, barrier, results)
    workers = [context.Process(target=contend, args=arguments) for _ in range(PROCESSES)]
    for worker in workers:
        worker.start()
    barrier.wait()
    admin.config_resetstat()
    began = time.monotonic()
    barrier.wait()
    grants, waits, ends = zip(*(results.get() for _ in workers), strict=True)
    for worker in workers:
        worker.join()
    requests = sum(
        stats["calls"]
        for command, stats in admin.info("commandstats").items()
        if command.removeprefix("cmdstat_").startswith(REQUESTS)
    )
    return sum(grants) / (max(ends) - began), requests / sum(grants), max(waits)


def held(url: str, admin: Any) -> str:
    client = redis.Redis.from_url(url)
    holds = [holdfast.acquire(client, f"k{n}", lease=HELD_LEASE) for n in range(HELD)]
    renewals, cpu = admin.info("lock")["lock_renewals"], time.process_time()
    began, threads = time.monotonic(), 0
    while time.monotonic() < began + 2 * HELD_LEASE:
        threads = max(threads, threading.active_count() - 1)
        time.sleep(0.005)
    seconds, cpu = time.monotonic() - began, time.process_time() - cpu
    renewals = admin.info("lock")["lock_renewals"] - renewals
    lost = sum(not hold.owned() for hold in holds)
    return (
        f"{HELD:,} locks with a {HELD_LEASE} s lease, held for {seconds:.0f} s: {lost} were lost. "
        f"Their {renewals / seconds:,.0f} renewals a second took {cpu / seconds:.0%} of a core.\n"
        f"The client had at most {threads} threads at once, of which one only keeps time."
    )


def measure(url: str, admin: Any) -> str:
    alone = uncontended(url)
    lines = [
        "| | holdfast | redis-py | redis-py, `sleep=0.001` |",
        "|---|---|---|---|",
        f"| Uncontended `with` block | {alone['holdfast']:.0f} µs | {alone['redis-py']:.0f} µs | |",
    ]
    for work, title in (0, "empty block"), (0.001, "1 ms block"):
        rates, requests, waits = zip(*(contended(url, admin, n, work) for n in LOCKS), strict=True)
        rows = {
            f"{PROCESSES} processes, {title}: grants a second": [f"{n:,.0f}" for n in rates],
            "… requests a grant": [f"{n:.2f}" for n in requests],
            "… longest wait": [f"{n * 1000:,.0f} ms" for n in waits],
        }
        lines += [f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()]
    server = admin.info("server")
    setting = (
        f"Measured on {os.cpu_count()} cores ({platform.machine()}), with Python "
        f"{platform.python_version()}, redis-py {redis.__version__} and server "
        f"{server.get('valkey_version', server['redis_version'])}."
    )
    return "\n".join([*lines, "", held(url, admin), "", setting])


def update(page: Path, table: str) -> None:
    before, opening, rest = page.read_text().partition("<!-- bench:python -->\n")
    _, closing_marker, after = rest.partition("<!-- /bench -->")
    if not closing_marker:
        sys.exit(f"{page} has no <!-- bench:python --> block")
    page.write_text(f"{before}{opening}{table}\n\n{closing_marker}{after}")


def main() -> None:
    logging.getLogger("holdfast").addHandler(logging.NullHandler())
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    with closing(import_module("harness.testbed").Testbed()) as testbed:
        url = f"redis://127.0.0.1:{testbed.server()['port']}"
        table = measure(url, redis.Redis.from_url(url))
    print(table)
    for page in map(Path, sys.argv[1:]):
        update(page, table)


if __name__ == "__main__":
    main()
