"""Drop-in replacements for redis-py's `Lock`, to pass as its `lock_class`."""

from holdfast.compat import asyncio
from holdfast.compat._blocking import Lock

__all__ = ["Lock", "asyncio"]
