"""Locks inside real FastAPI, Celery, gevent and eventlet."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import celery
import httpx
import pytest
import redis
import redis.asyncio
from fastapi import Depends, FastAPI

import holdfast
import holdfast.asyncio
from harness.servers import PATIENCE, until

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("name", ["Lock", "Mutex"])
def test_fastapi_requests_take_turns_under_a_dependency(server, kind, name):
    app, log = FastAPI(), []
    package, library = (holdfast.asyncio, redis.asyncio) if kind == "asyncio" else (holdfast, redis)
    lock = getattr(package, name)(server.client(library), "k", wait=PATIENCE)

    def on_a_pool_thread():
        with lock:
            yield

    async def in_the_task():
        async with lock:
            yield

    @app.get("/")
    def work(_: Annotated[None, Depends(in_the_task if kind == "asyncio" else on_a_pool_thread)]):
        log.append("in")
        time.sleep(0.01)
        log.append("out")
        return server.holder("k")["token"]

    async def ask():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as web:
            return await asyncio.gather(*(web.get("/") for _ in range(20)))

    assert len({response.json() for response in asyncio.run(ask())}) == 20
    assert (log, server.admin.dbsize()) == (["in", "out"] * 20, 0)


@pytest.mark.parametrize("pool", ["prefork", "gevent"])
def test_celery_tasks_take_turns_and_release_what_a_request_took(server, pool, tmp_path):
    command = [sys.executable, "-m", "celery", "-A", "celery_app", "worker", "-c", "2", "-P", pool]
    command += ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    environment = os.environ | {"REDIS_URL": server.url, "PYTHONPATH": str(PROGRAMS)}
    app = celery.Celery(broker=server.url)
    with subprocess.Popen(command, env=environment, cwd=tmp_path) as worker, app:
        try:
            app.send_task("work")
            app.send_task("work")
            server.await_waiters("k", 1)
            until(lambda: server.stat("renewals") >= 4)
            server.admin.rpush("go on", 1, 2)
            until(lambda: server.admin.llen("log") == 4)
            hold = holdfast.acquire(server.client(redis), "handed over", lease=600)
            app.send_task("finish", [hold.export()])
            until(lambda: not server.admin.exists("handed over", "k"))
        finally:
            server.admin.rpush("go on", 1, 2)
            worker.terminate()
    assert (server.admin.lrange("log", 0, -1), server.stat("lapses")) == (["in", "out"] * 2, 0)


@pytest.mark.parametrize("when", ["first", "imported", "used"])
@pytest.mark.parametrize("library", ["gevent", "eventlet"])
def test_a_greenlets_lock_is_renewed_and_is_its_own_whenever_the_patch_came(server, library, when):
    command = [sys.executable, PROGRAMS / "patched.py", server.url, library, when]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE)
    assert (run.stdout, run.returncode) == ("rival got in: False\nstill held: True\ntimed out\n", 0)
