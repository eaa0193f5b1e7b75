"""The locks for asyncio.

Each function and method is that of `holdfast`, awaited, and is described there. The errors,
`Grant` and `@locked` are only in `holdfast`. `asyncio.Condition` cannot use these locks.
"""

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
