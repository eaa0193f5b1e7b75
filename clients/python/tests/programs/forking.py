"""Usage: forking.py URL threads|asyncio

Forks while it holds an ephemeral lock. Both processes then wait for the end of their input.
"""

import asyncio
import os
import sys

import holdfast
import holdfast.asyncio

url, kind = sys.argv[1:]
OPTIONS = {"lease": 3600, "ephemeral": True, "linger": 0}


def fork(hold):
    if os.fork() == 0:
        print("the child may count on", hold.grant.ttl, flush=True)
    sys.stdin.read()
    os._exit(0)


async def main():
    fork(await holdfast.asyncio.acquire(holdfast.asyncio.from_url(url), "k", **OPTIONS))


if kind == "asyncio":
    asyncio.run(main())
else:
    fork(holdfast.acquire(holdfast.from_url(url), "k", **OPTIONS))
