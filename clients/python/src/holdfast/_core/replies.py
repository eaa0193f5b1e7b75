"""What the server's replies mean."""

from dataclasses import dataclass
from typing import Any

from redis import exceptions

from holdfast.errors import DeadlockError, ModuleMissingError

ROUNDING = 0.001


def _has_code(reply: object, code: str) -> bool:
    # redis-py leaves a code that it does not know at the start of the message.
    return isinstance(reply, exceptions.ResponseError) and str(reply).startswith(f"{code} ")


def is_demotion(reply: object) -> bool:
    return _has_code(reply, "UNBLOCKED")


def lacks_majority(reply: object) -> bool:
    return _has_code(reply, "NOQUORUM") or _has_code(reply, "UNCONFIRMED")


def hides_a_write(reply: object) -> bool:
    """In majority mode, these errors can replace the reply to a write that was made."""
    return _has_code(reply, "UNCONFIRMED") or is_demotion(reply)


def is_transient(reply: object) -> bool:
    """Tell whether the same request may succeed later or elsewhere. AskError covers MOVED."""
    kinds = (exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError)
    return isinstance(reply, kinds) or is_demotion(reply) or lacks_majority(reply)


@dataclass(frozen=True)
class Answer:
    """A reply, and when the request that drew it was sent."""

    reply: Any
    sent_at: float

    @property
    def not_held(self) -> bool:
        return _has_code(self.reply, "NOTHELD")

    def value(self) -> Any:
        """Return the reply, or raise it if it is an error."""
        if not isinstance(self.reply, exceptions.ResponseError):
            return self.reply
        if _has_code(self.reply, "DEADLOCK"):
            raise DeadlockError(str(self.reply))
        if str(self.reply).startswith("unknown command"):
            raise ModuleMissingError(
                "the server does not have the Holdfast module: "
                "add `loadmodule /path/to/libholdfast.so` to its configuration"
            )
        raise self.reply

    def safe_until(self, ttl_ms: int, waited_ms: int, silence_limit: float) -> float:
        """Return the time on our monotonic clock before which the grant cannot have ended."""
        return self.sent_at + waited_ms / 1000 + min(ttl_ms / 1000, silence_limit) - ROUNDING

    def holder_count(self) -> int:
        """Read LOCK.INFO, which is a map in RESP3 and a flat array in RESP2."""
        info = self.value()
        fields = info if isinstance(info, dict) else dict(zip(info[::2], info[1::2], strict=True))
        return int(fields["holder-count" if "holder-count" in fields else b"holder-count"])
