"""The log, and what the hook is told."""

import logging
from dataclasses import dataclass
from typing import Literal

log = logging.getLogger("holdfast")
Kind = Literal["wait", "hold", "loss", "resend"]


@dataclass(frozen=True)
class Event:
    """Something to count or to time."""

    kind: Kind
    keys: tuple[str | bytes, ...]
    owner: str | bytes
    seconds: float = 0
    """How long the wait lasted, or the grant."""
    granted: bool = False
    """Whether a wait ended with a grant."""
    cause: str | None = None
    """The reason for a loss. For a resend, the error's code, or None if there was no reply."""
