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
        except Exception:
            # redis-py 5 leaves it open if the application's own code raised this.
            await self.close()
            raise
        finally:
            # redis-py uses `wait_for`, which in Python 3.11 can swallow a cancellation.
            if task.cancelling() > cancellations:
                await self.close()
                raise asyncio.CancelledError
        self._inner.socket_timeout = None

    async def _ask(self, request: Request, seconds: float) -> Any:
        send, read = self._inner.send_packed_command, self._inner.read_response
        # If the loop was held up, a reply can come together with its timeout. So look once more.
        for limit, unsent in (seconds, request), (0, None):
            try:
                async with asyncio.timeout(limit) as timeout:
                    if unsent:
                        await send(unsent, check_health=False)
                    return await read(disable_decoding=True, disconnect_on_error=False)
            except TimeoutError:
                if not timeout.expired():
                    raise
            if self.socket() is None:
                break
        raise silence(seconds)
