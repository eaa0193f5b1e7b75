"""One attempt: requests go out on one connection, and their replies come back."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence

from redis import exceptions

from holdfast._core.replies import Answer, code_of
from holdfast._core.runtime import Link, Words

Probe = Callable[[], Awaitable[bool]]
PROBE_PERIOD = 2.0
# Valkey 9.1.0 can leave a command unanswered if it had read part of it when the one before blocked.
_PACKET_BYTES = 1200
_BYTES_AROUND_A_WORD = 7
# A waiter that the probe did not find may just have been granted. Its reply gets this long.
_GRANT_ON_ITS_WAY = 0.1


async def exchange(
    link: Link, batch: Sequence[Words], seconds: float, probe: Probe | None = None
) -> list[Answer]:
    """Give each reply `seconds`, but only for as long as `probe` says that it is still due."""
    answers = []
    for packet in (batch,) if len(batch) == 1 else _packets(batch):
        sent_at = time.monotonic()
        await link.send(packet)
        for _ in packet:
            if probe is not None and seconds > PROBE_PERIOD:
                await _poll_and_probe(link, sent_at + seconds, probe)
            elif not await link.poll(seconds):
                raise exceptions.TimeoutError(f"no reply from the server in {seconds:.3g} s")
            reply = link.take()
            answers.append(Answer(reply, code_of(reply), sent_at, time.monotonic()))
    return answers


async def _poll_and_probe(link: Link, deadline: float, probe: Probe) -> None:
    while not await link.poll(max(min(deadline - time.monotonic(), PROBE_PERIOD), 0)):
        if time.monotonic() >= deadline or not await probe():
            if await link.poll(_GRANT_ON_ITS_WAY):
                return
            raise exceptions.TimeoutError("no reply from the server on the waiting connection")


def _packets(batch: Sequence[Words]) -> Iterator[list[Words]]:
    packet: list[Words] = []
    room = _PACKET_BYTES
    for words in batch:
        # An escape is never shorter than the UTF-8 of its character.
        size = sum(len(ascii(word)) + _BYTES_AROUND_A_WORD for word in words)
        if packet and size > room:
            yield packet
            packet, room = [], _PACKET_BYTES
        packet.append(words)
        room -= size
    yield packet
