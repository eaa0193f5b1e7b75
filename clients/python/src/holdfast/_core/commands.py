"""The commands that a lock sends. HOLDS and TOKEN make each of them safe to send twice."""

import math
from dataclasses import dataclass

from holdfast._core.options import Options, milliseconds
from holdfast._core.runtime import Key, Words

# A socket's timeout overflows at 24 days. The server keeps the place between two pieces.
LONGEST_WAIT = 20 * 24 * 3600


@dataclass(frozen=True)
class Command:
    """A request, which may wait in the queue until a time on the monotonic clock."""

    key: Key
    words: Words
    wait_until: float = -math.inf
    detect: bool = False

    def wait_left(self, now: float) -> float:
        return min(max(self.wait_until - now, 0), LONGEST_WAIT)

    def words_at(self, now: float) -> Words:
        wait_ms = math.ceil(self.wait_left(now) * 1000)
        if wait_ms == 0:
            return self.words
        return (*self.words, "WAIT", wait_ms, *(["DETECT"] if self.detect else []))


def _mode(options: Options) -> Words:
    words: Words = ()
    if options.limit is not None:
        words += ("SHARED", "LIMIT", options.limit)
    elif options.shared:
        words += ("SHARED",)
    if options.ephemeral:
        words += ("EPHEMERAL", milliseconds(options.linger))
    return words


def acquire(options: Options, owner: Key, wait_until: float = -math.inf) -> Command:
    keys = options.keys
    head = ("LOCK.ACQUIRE", *keys) if len(keys) == 1 else ("LOCK.MACQUIRE", len(keys), *keys)
    words = (*head, owner, milliseconds(options.lease), "HOLDS", 1, *_mode(options))
    return Command(keys[0], words, wait_until, options.detect)


def reenter(
    options: Options, key: Key, owner: Key, token: int, lease: float, holds: int
) -> Command:
    words = ("LOCK.ACQUIRE", key, owner, milliseconds(lease), "HOLDS", holds, "TOKEN", token)
    return Command(key, words + _mode(options))


def renew(key: Key, owner: Key, token: int, lease: float) -> Command:
    return Command(key, ("LOCK.RENEW", key, owner, milliseconds(lease), "TOKEN", token))


def release(key: Key, owner: Key, token: int, holds: int) -> Command:
    return Command(key, ("LOCK.RELEASE", key, owner, "HOLDS", holds, "TOKEN", token))


def withdraw(key: Key, owner: Key) -> Command:
    """With no TOKEN, RELEASE ends a wait as well as a grant."""
    return Command(key, ("LOCK.RELEASE", key, owner, "HOLDS", 0))


def downgrade(key: Key, owner: Key, token: int) -> Command:
    return Command(key, ("LOCK.DOWNGRADE", key, owner, "TOKEN", token))


def check(key: Key, token: int) -> Command:
    return Command(key, ("LOCK.CHECK", key, token))


def info(key: Key) -> Command:
    return Command(key, ("LOCK.INFO", key, "COUNT", 1))
