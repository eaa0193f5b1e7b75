"""Requests as bytes. redis-py's general packer is slow, and locks need few types."""

from collections.abc import Callable, Sequence
from typing import Any

from holdfast._core.runtime import Words


def pack(commands: Sequence[Words], encode: Callable[[Any], bytes]) -> list[bytes]:
    parts = []
    for words in commands:
        parts.append(b"*%d\r\n" % len(words))
        for word in words:
            if type(word) is not bytes:
                word = b"%d" % word if type(word) is int else encode(word)
            parts.append(b"$%d\r\n%b\r\n" % (len(word), word))
    return [b"".join(parts)]
