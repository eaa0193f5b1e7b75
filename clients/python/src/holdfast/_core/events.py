"""The log, and what the hook is told."""

import logging
from dataclasses import dataclass
from typing import Literal

log = logging.getLogger("holdfast")
Kind = Literal["wait", "hold", "loss", "resend"]


@dataclass(frozen=True)
class Event:
    """What `on_event` is told.

    Attributes:
        kind: "wait" when an acquire ends, "hold" at a grant's last release, "loss" or "resend".
        seconds: How long the wait lasted, or the grant.
        granted: Whether a wait ended with a grant.
        cause: The reason for a loss. For a resend, the error's code, or None if there was no reply.
    """

    kind: Kind
    keys: tuple[str | bytes, ...]
    owner: str | bytes
    seconds: float = 0
    granted: bool = False
    cause: str | None = None
