"""Drop-in replacements for redis-py's `Lock`, to pass as its `lock_class`.

The arguments, methods and errors stay. So there is no fencing token, and a `timeout` is not
renewed: for those, use `holdfast.Mutex`. These differ:

- Old and new locks cannot share a key, and `GET` does not show the token.
- Waiters are served in order, and `sleep` does nothing.
- With no `timeout`, the lock is renewed while the process lives.
- `extend` and `reacquire` never shorten the time left.
- `timeout` must be within `lock.max-lease-ms`, and a `token` within 475 bytes.
- A `timeout` that runs out before the reply arrives raises `LockNotOwnedError`.
"""

from holdfast.compat import asyncio
from holdfast.compat._blocking import Lock

__all__ = ["Lock", "asyncio"]
