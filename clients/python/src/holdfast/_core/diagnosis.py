"""Says what is wrong when a server refuses the login, or does not know a command."""

from contextlib import suppress

from redis import exceptions

from holdfast._core.connection import PATIENCE, Address
from holdfast._core.replies import FAILURES, code_of
from holdfast._core.router import Router
from holdfast.errors import ModuleMissingError

# A Sentinel does not know SELECT, and may have no password.
_ANONYMOUS = {"db": 0, "username": None, "password": None, "credential_provider": None}


async def explained(error: Exception, router: Router, address: Address) -> Exception:
    is_login = code_of(error) == "NOAUTH"
    if not is_login and not str(error).startswith("unknown command"):
        return error
    with suppress(*FAILURES):
        connection = await router.connect(
            address, PATIENCE, **_ANONYMOUS if is_login else {"db": 0}
        )
        try:
            role = await connection.ask(connection.pack("ROLE"), PATIENCE)
        finally:
            await connection.close()
        if isinstance(role, list) and role[0] == b"sentinel":
            return exceptions.ResponseError(
                "the server is a Sentinel: use redis-sentinel://HOST:PORT#NAME "
                "with holdfast.from_url, or Sentinel(...).master_for(NAME)"
            )
    if is_login:
        return type(error)(f"{str(error).rstrip('.')}: check the user and the password")
    return ModuleMissingError(
        "the server does not have the Holdfast module: "
        "add `loadmodule /path/to/libholdfast.so` to its configuration"
    )
