"""What an exception that comes out of redis-py or valkey-py really is."""

import inspect
import traceback

from redis import exceptions

from holdfast._core.replies import FAILURES

_LIBRARIES = ("redis.", "valkey.")


def is_interruption(error: BaseException) -> bool:
    """Tell whether a signal handler raised this. Its type cannot: it may be `TimeoutError`.

    A handler is known by its arguments, one of which is the frame that it interrupted.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        names, rest, _, values = inspect.getargvalues(frame)
        arguments = [*map(values.get, names), *values.get(rest or "", ())]
        if frame.f_back is not None and any(value is frame.f_back for value in arguments):
            return True
    return False


def unwrapped(error: Exception) -> Exception:
    """Return redis-py's error for a failure of the server. Raise any other, as it first was."""
    cause = error.__context__
    while cause is not None and _was_caught_by_library(cause):
        if is_interruption(cause):
            raise cause from None
        cause = cause.__context__
    if is_interruption(error):
        raise error
    if type(error).__module__.startswith("valkey."):
        names = (kind.__name__.replace("Valkey", "Redis") for kind in type(error).__mro__)
        error = next(getattr(exceptions, it) for it in names if hasattr(exceptions, it))(
            *error.args
        )
    if not isinstance(error, FAILURES):
        raise error
    return error


def _was_caught_by_library(error: BaseException) -> bool:
    """The rest of a chain is what the application was handling when it called us."""
    trace = error.__traceback__
    return trace is not None and trace.tb_frame.f_globals.get("__name__", "").startswith(_LIBRARIES)
