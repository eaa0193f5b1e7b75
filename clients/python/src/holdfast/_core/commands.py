"""The commands that a lock sends. HOLDS and TOKEN make each of them safe to send twice."""

import math
from typing import NamedTuple

from holdfast._core.options import MAX_SECONDS, Options, milliseconds
from holdfast._core.runtime import Key, Words


class Command(NamedTuple):
    """A request, which may wait at the server until a time on the monotonic clock."""

    key: Key
    words: Words
    wait_until: float = -math.inf
    wait_options: Words = ()

    def wait_left(self, now: float) -> float:
        left = self.wait_until - now
        return 0 if left <= 0 else left if left < MAX_SECONDS else MAX_SECONDS

    def words_at(self, now: float) -> Words:
        if self.wait_until <= now:
            return self.words
        return (*self.words, b"WAIT", math.ceil(self.wait_left(now) * 1000), *self.wait_options)


def _mode(options: Options) -> Words:
    words: Words = ()
    if options.limit is not None:
        words += (b"SHARED", b"LIMIT", options.limit)
        if options.weight > 1:
            words += (b"WEIGHT", options.weight)
    elif options.shared:
        words += (b"SHARED",)
    if options.ephemeral:
        words += (b"EPHEMERAL", milliseconds(options.linger))
    return words


def acquire(options: Options, owner: Key, lease: float, wait_until: float) -> Command:
    keys = options.keys
    head = (b"LOCK.ACQUIRE", *keys) if len(keys) == 1 else (b"LOCK.MACQUIRE", len(keys), *keys)
    words = (*head, owner, milliseconds(lease), b"HOLDS", 1, *_mode(options))
    return Command(keys[0], words, wait_until, (b"DETECT",) if options.detect else ())


def reenter(mode: Options, key: Key, owner: Key, token: int, lease: float, holds: int) -> Command:
    words = (b"LOCK.ACQUIRE", key, owner, milliseconds(lease), b"HOLDS", holds, b"TOKEN", token)
    return Command(key, words + _mode(mode))


def renew(key: Key, owner: Key, token: int, lease: float) -> Command:
    return Command(key, (b"LOCK.RENEW", key, owner, milliseconds(lease), b"TOKEN", token))


def release(key: Key, owner: Key, token: int, holds: int, after: float = 0) -> Command:
    words: Words = (b"LOCK.RELEASE", key, owner, b"HOLDS", holds, b"TOKEN", token)
    if after > 0:
        words += (b"AFTER", math.ceil(after * 1000))
    return Command(key, words)


def withdraw(key: Key, owner: Key) -> Command:
    """With no TOKEN, RELEASE ends a wait as well as a grant."""
    return Command(key, (b"LOCK.RELEASE", key, owner, b"HOLDS", 0))


def downgrade(key: Key, owner: Key, token: int) -> Command:
    return Command(key, (b"LOCK.DOWNGRADE", key, owner, b"TOKEN", token))


def check(key: Key, token: int) -> Command:
    return Command(key, (b"LOCK.CHECK", key, token))


def info(key: Key, *options: Key | int) -> Command:
    return Command(key, (b"LOCK.INFO", key, *options))


def observe(key: Key, seen: int = 0, wait_until: float = -math.inf) -> Command:
    return Command(key, (b"LOCK.OBSERVE", key), wait_until, (b"SEEN", seen))
