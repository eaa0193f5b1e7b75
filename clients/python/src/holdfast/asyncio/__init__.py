"""The locks for asyncio. Their errors, `Grant` and the decorator are those of `holdfast`."""

from holdfast.asyncio._functions import Hold, acquire, from_url, holders, resume, watch
from holdfast.asyncio._lock import Lock, Mutex, Semaphore

__all__ = [
    "Hold",
    "Lock",
    "Mutex",
    "Semaphore",
    "acquire",
    "from_url",
    "holders",
    "resume",
    "watch",
]
