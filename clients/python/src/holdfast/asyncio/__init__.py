"""The lock for asyncio. Its errors and `Grant` are those of `holdfast`."""

from holdfast.asyncio._lock import Lock, from_url

__all__ = ["Lock", "from_url"]
