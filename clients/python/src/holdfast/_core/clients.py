"""Which clients a lock accepts."""

from functools import cache


@cache
def _is_asyncio(kind: type) -> bool | None:
    """Go by names, so that valkey-py need not be installed. None is for no client at all."""
    for base in kind.__mro__:
        library, _, module = base.__module__.partition(".")
        if library in ("redis", "valkey") and base.__name__.lower() in (
            library,
            f"{library}cluster",
        ):
            return module.startswith("asyncio")
    return None


def check_client(client: object, *, asyncio: bool) -> None:
    kind: type = type(client)
    if _is_asyncio(kind) is not asyncio:
        need = (
            "holdfast.asyncio needs a client from redis.asyncio or valkey.asyncio"
            if asyncio
            else "holdfast needs a Redis or RedisCluster of redis-py, or their twins of valkey-py"
        )
        raise TypeError(f"{need}, not {kind.__module__}.{kind.__name__}")
