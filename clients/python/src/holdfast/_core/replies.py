"""What the server's replies mean, and the errors of redis-py and valkey-py."""

import re
from typing import Any, NamedTuple

from redis import exceptions

from holdfast.errors import DeadlockError, ModuleMissingError, WrongModeError

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException)
UNREACHABLE = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.SlotNotCoveredError)
REFUSED = (exceptions.AuthenticationError, exceptions.AuthorizationError)

WRONG_NODE = {"READONLY", "UNBLOCKED"}
NO_MAJORITY = {"NOQUORUM", "UNCONFIRMED"}
NOT_NOW = {"BUSY", "LOADING", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS"}
TRANSIENT = WRONG_NODE | NO_MAJORITY | NOT_NOW
REDIRECTS = {"MOVED", "ASK"}
# On a server with replicas, these can replace the reply to a write that was made.
HIDES_A_WRITE = {"UNCONFIRMED", "UNBLOCKED"}

_ROUNDING = 0.001
# redis-py takes a code that it knows off the message, and leaves the others on.
_CODES = {
    exceptions.AskError: "ASK",
    exceptions.BusyLoadingError: "LOADING",
    exceptions.ClusterDownError: "CLUSTERDOWN",
    exceptions.MasterDownError: "MASTERDOWN",
    exceptions.MovedError: "MOVED",
    exceptions.ReadOnlyError: "READONLY",
    exceptions.TryAgainError: "TRYAGAIN",
}


def code_of(reply: object) -> str | None:
    """Return the code of an error that the server sent."""
    if not isinstance(reply, Exception):
        return None
    if type(reply) is exceptions.ResponseError:
        return str(reply).partition(" ")[0]
    return _CODES.get(type(reply))


def may_pass(error: BaseException) -> bool:
    """Tell whether an error that was raised can go away by itself. A refused login cannot."""
    if isinstance(error, REFUSED):
        return False
    return isinstance(error, UNREACHABLE) or code_of(error) in TRANSIENT


def translated(error: Exception) -> Exception:
    """Turn an error of valkey-py into the one of redis-py that it was copied from."""
    if type(error).__module__.startswith("valkey."):
        for kind in type(error).__mro__:
            if twin := getattr(exceptions, kind.__name__.replace("Valkey", "Redis"), None):
                same: Exception = twin(*error.args)
                return same
    return error


def fields(reply: Any) -> dict[bytes, Any]:
    """Read a map, which RESP2 flattens into an array."""
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))


class Answer(NamedTuple):
    """A reply or a failure, when its request was sent, and when it came."""

    reply: Any
    code: str | None = None
    sent_at: float = 0
    received_at: float = 0
    earlier_copy_may_have_run: bool = False

    @property
    def is_gone(self) -> bool:
        """Whether this shows that the grant no longer exists."""
        return self.code in ("NOTHELD", "WRONGTYPE")

    @property
    def is_setback(self) -> bool:
        """Whether the same request may succeed later or elsewhere."""
        return self.code in TRANSIENT or isinstance(self.reply, UNREACHABLE)

    @property
    def lease_limit(self) -> float | None:
        """The server's longest lease, if this refuses a longer one."""
        if self.code and (found := re.match(r"lease-ms must be at most (\d+)", str(self.reply))):
            return int(found[1]) / 1000
        return None

    def value(self) -> Any:
        """Return the reply, or raise it if it is an error."""
        if not isinstance(self.reply, Exception):
            return self.reply
        if self.code == "DEADLOCK":
            raise DeadlockError(str(self.reply))
        if self.code == "WRONGMODE":
            raise WrongModeError(str(self.reply))
        if str(self.reply).startswith("unknown command"):
            raise ModuleMissingError(
                "the server does not have the Holdfast module: "
                "add `loadmodule /path/to/libholdfast.so` to its configuration"
            )
        raise self.reply

    def safe_until(self, ttl_ms: int, waited_ms: int, silence_limit: float) -> float:
        """Return the time on our monotonic clock before which the grant cannot have ended."""
        granted_at = min(self.sent_at + waited_ms / 1000, self.received_at)
        return granted_at + min(ttl_ms / 1000, silence_limit) - _ROUNDING
