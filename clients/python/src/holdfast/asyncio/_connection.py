"""A connection of `redis.asyncio`."""

import asyncio
from typing import Any

from holdfast._core.connection import Connection, Request, silence


def current_task() -> asyncio.Task[Any]:
    if (task := asyncio.current_task()) is None:
        raise RuntimeError("holdfast.asyncio works only inside a task")
    return task


class AsyncioConnection(Connection):
    def socket(self) -> Any:
        writer = self._inner._writer
        return None if writer is None or writer.is_closing() else writer.get_extra_info("socket")

    async def close(self) -> None:
        await self._inner.disconnect(nowait=True)

    async def _open(self) -> None:
        task = current_task()
        cancellations = task.cancelling()
        try:
            await self._inner.connect()
        finally:
            # redis-py uses `wait_for`, which in Python 3.11 can swallow a cancellation.
            if task.cancelling() > cancellations:
                await self.close()
                raise asyncio.CancelledError
        self._inner.socket_timeout = None

    async def _ask(self, request: Request, seconds: float) -> Any:
        inner = self._inner
        try:
            async with asyncio.timeout(seconds) as timeout:
                await inner.send_packed_command(request, check_health=False)
                return await inner.read_response(disable_decoding=True, disconnect_on_error=False)
        except TimeoutError:
            if not timeout.expired():
                raise
        raise silence(seconds)
