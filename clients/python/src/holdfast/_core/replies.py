"""What the server's replies mean. An error reply is redis-py's exception for it."""

from typing import Any

from redis import exceptions

from holdfast.errors import DeadlockError, WrongModeError

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException)
# These can replace the reply to a change that was made.
HIDES_A_CHANGE = {"UNCONFIRMED", "UNBLOCKED"}
_NOT_NOW = {"BUSY", "LOADING", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS"}
_TRANSIENT = HIDES_A_CHANGE | _NOT_NOW | {"NOQUORUM", "READONLY", "MOVED", "ASK"}
# redis-py takes a code that it knows off the message, and leaves the others on.
_CODES = {
    exceptions.AskError: "ASK",
    exceptions.AuthenticationError: "NOAUTH",
    exceptions.AuthorizationError: "NOPERM",
    exceptions.BusyLoadingError: "LOADING",
    exceptions.ClusterDownError: "CLUSTERDOWN",
    exceptions.MasterDownError: "MASTERDOWN",
    exceptions.MovedError: "MOVED",
    exceptions.NoPermissionError: "NOPERM",
    exceptions.OutOfMemoryError: "OOM",
    exceptions.ReadOnlyError: "READONLY",
    exceptions.TryAgainError: "TRYAGAIN",
}


def code_of(reply: object) -> str | None:
    """Return the code of an error that the server sent."""
    if isinstance(reply, exceptions.ResponseError) and type(reply) not in _CODES:
        word = str(reply).partition(" ")[0]
        return word if word.isupper() else "ERR"
    return _CODES.get(type(reply))


def describe(error: Exception) -> str:
    return f"{_CODES.get(type(error), '')} {error}".strip()


def is_transient(reply: object) -> bool:
    """Tell whether sending again, perhaps to another node, may cure this."""
    if code := code_of(reply):
        return code in _TRANSIENT
    return isinstance(reply, (exceptions.ConnectionError, exceptions.TimeoutError))


def is_gone(reply: object) -> bool:
    """Tell whether the server has said that the grant is over."""
    return code_of(reply) in ("NOTHELD", "WRONGTYPE")


def more_telling(earlier: Exception | None, later: Exception) -> Exception:
    """The server's own words say more than a silence that follows them."""
    return earlier if earlier and code_of(earlier) and not code_of(later) else later


def value_of(reply: Any) -> Any:
    """Return the reply, or raise it if it is an error."""
    if not isinstance(reply, Exception):
        return reply
    if code_of(reply) == "DEADLOCK":
        raise DeadlockError(str(reply))
    if code_of(reply) == "WRONGMODE":
        raise WrongModeError(str(reply))
    raise reply
