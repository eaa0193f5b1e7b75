"""Gets commands answered: resends, cluster redirects and confirmation by replicas."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis import exceptions
from redis.backoff import EqualJitterBackoff

from holdfast._core.commands import Command
from holdfast._core.options import Options, milliseconds
from holdfast._core.replies import Answer, hides_a_write, is_demotion, is_transient, lacks_majority
from holdfast._core.runtime import Link, Runtime, Words
from holdfast.errors import NotConfirmedError

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException)
_UNREACHABLE = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.SlotNotCoveredError)
_REFUSED = (exceptions.AuthenticationError, exceptions.AuthorizationError)
_BACKOFF = EqualJitterBackoff(cap=0.25, base=0.002)
_DEFAULT_REPLY_TIMEOUT = 5.0
# Enough to follow MOVED and then ASK, or to outlast replies that each took a timeout to miss.
_LEAST_SENDS = 4
# What fits in one packet. In majority mode each renewal blocks its connection, and Valkey 9.1.0
# never answers a command that it had read only part of by then.
_PIPELINE_BYTES = 1200


def _in_pieces(batch: list[Words]) -> list[list[Words]]:
    if len(batch) == 1:
        return [batch]
    # Each word is sent with a header, which is under 10 bytes.
    longest = max(sum(len(ascii(word)) + 10 for word in words) for words in batch)
    count = max(_PIPELINE_BYTES // longest, 1)
    return [batch[start : start + count] for start in range(0, len(batch), count)]


class NoMajorityError(NotConfirmedError):
    """The server kept replying NOQUORUM or UNCONFIRMED."""


class Session:
    """A series of calls. A private one keeps a connection of its own until it is closed."""

    def __init__(self, runtime: Runtime, options: Options, *, private: bool = False) -> None:
        self._runtime = runtime
        self._options = options
        self._private = private
        self._link: Link | None = None
        self._sends = 0
        self._replies = 0
        self._took_effect = False

    @property
    def in_doubt(self) -> bool:
        """Whether a request went unanswered, and so may have taken effect."""
        return self._replies < self._sends

    @property
    def may_have_written(self) -> bool:
        """False only if every request was answered, with nil or a refusal."""
        return self._took_effect or self.in_doubt

    async def call(
        self,
        commands: Sequence[Command],
        *,
        confirm: bool = False,
        retry_for: float | None = None,
        retry_until: float = -math.inf,
        reply_timeout: float = math.inf,
    ) -> list[Answer]:
        """Send the commands, which share a slot, until each has a final answer."""
        retry_for = self._options.retry_for if retry_for is None else retry_for
        answers: dict[int, Answer] = {}
        redirect: exceptions.AskError | None = None
        failures = 0
        while True:
            pending = {i: command for i, command in enumerate(commands) if i not in answers}
            sends = self._sends
            try:
                got = await self._attempt(list(pending.values()), redirect, confirm, reply_timeout)
            except _REFUSED:
                raise
            except _UNREACHABLE as error:
                setbacks: list[Exception] = [error]
            else:
                setbacks = [answer.reply for answer in got if is_transient(answer.reply)]
                numbered = zip(pending, got, strict=True)
                answers |= {i: answer for i, answer in numbered if not is_transient(answer.reply)}
                if not setbacks:
                    return [answers[i] for i in range(len(commands))]

            failures += 1
            if failures == 1:
                retry_until = max(retry_until, time.monotonic() + retry_for)
            redirect = await self._reroute(setbacks)
            connected = self._sends > sends
            if time.monotonic() >= retry_until and (failures >= _LEAST_SENDS or not connected):
                raise self._final(setbacks[0])
            await self._runtime.sleep(_BACKOFF.compute(min(failures, 10)))

    async def close(self, *, reusable: bool = False) -> None:
        link, self._link = self._link, None
        if link is not None:
            await link.close(reusable=reusable)

    def _final(self, setback: Exception) -> Exception:
        if lacks_majority(setback):
            return NoMajorityError(f"lock {self._options.label} was not confirmed: {setback}")
        return setback

    async def _reroute(self, setbacks: list[Exception]) -> exceptions.AskError | None:
        """Prepare the next attempt, and return the redirect that it should follow."""
        first = setbacks[0]
        redirected = all(isinstance(setback, exceptions.AskError) for setback in setbacks)
        if redirected or is_demotion(first):
            await self.close()
        if type(first) not in (exceptions.AskError, exceptions.TryAgainError):
            with suppress(*FAILURES):
                await self._runtime.refresh_topology()
        return first if redirected and isinstance(first, exceptions.AskError) else None

    async def _attempt(
        self,
        commands: list[Command],
        redirect: exceptions.AskError | None,
        confirm: bool,
        reply_timeout: float,
    ) -> list[Answer]:
        if self._link is None:
            address = redirect.node_addr if redirect else None
            key = commands[0].key
            self._link = await self._runtime.connect(key, private=self._private, address=address)
        link = self._link
        reply_timeout = min(reply_timeout, link.socket_timeout or _DEFAULT_REPLY_TIMEOUT)
        try:
            now = time.monotonic()
            batch = [command.words_at(now) for command in commands]
            seconds = reply_timeout + max(command.wait_left(now) for command in commands)
            if type(redirect) is exceptions.AskError:
                batch = [words for command in batch for words in (("ASKING",), command)]
                replies = (await self._exchange(link, batch, seconds))[1::2]
            else:
                replies = await self._exchange(link, batch, seconds)
            took_effect = any(r is not None and not isinstance(r, Exception) for r in replies)
            self._took_effect |= took_effect or any(map(hides_a_write, replies))
            if confirm and took_effect and self._options.replicas:
                await self._confirm(link, reply_timeout)
        except NotConfirmedError:
            # The connection is sound, and closing it would cut an ephemeral grant short.
            await self._put_back()
            raise
        except BaseException:
            await self.close()
            raise
        is_bound = self._private and self._options.ephemeral
        if any(map(lacks_majority, replies)) and not is_bound:
            # The primary may have been replaced, and only a new connection asks Sentinel again.
            await self.close()
        await self._put_back()
        return [Answer(reply, now) for reply in replies]

    async def _put_back(self) -> None:
        if not self._private:
            await self.close(reusable=True)

    async def _exchange(self, link: Link, batch: list[Words], seconds: float) -> list[Any]:
        self._sends += 1
        replies: list[Any] = []
        for piece in _in_pieces(batch):
            await link.send(piece)
            replies += [await link.read(seconds) for _ in piece]
        self._replies += 1
        return replies

    async def _confirm(self, link: Link, reply_timeout: float) -> None:
        """WAIT covers only the writes of its own connection, so it uses the same link."""
        wanted, timeout = self._options.replicas, self._options.replica_timeout
        wait = ("WAIT", wanted, milliseconds(timeout))
        (count,) = await self._exchange(link, [wait], timeout + reply_timeout)
        if isinstance(count, Exception):
            raise NotConfirmedError(f"lock {self._options.label} was not confirmed: {count}")
        if count < wanted:
            raise NotConfirmedError(
                f"{count} of {wanted} replicas confirmed lock {self._options.label} in {timeout} s"
            )
