"""Usage: giving_up.py URL threads|asyncio OWNER

Opens a connection, waits for a line of input, and exits as soon as an acquire has given up.
"""

import asyncio
import inspect
import os
import sys

import redis

import holdfast
import holdfast.asyncio

url, kind, owner = sys.argv[1:]
package = holdfast.asyncio if kind == "asyncio" else holdfast


async def done(result):
    return await result if inspect.isawaitable(result) else result


async def main():
    lock = package.Lock(package.from_url(url), "k", lease=600, retry_for=0, owner=owner or None)
    await done(lock.acquire(timeout=60))
    await done(lock.release())
    print("connected", flush=True)
    input()
    try:
        await done(lock.acquire(timeout=0.2))
    except redis.TimeoutError:
        print("gave up", flush=True)
    os._exit(0)


asyncio.run(main())
