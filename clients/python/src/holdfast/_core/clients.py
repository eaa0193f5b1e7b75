"""Which clients a lock accepts."""

from functools import cache


@cache
def _is_asyncio(kind: type) -> bool | None:
    """Go by names, so that valkey-py need not be installed. None is for no client at all."""
    for base in kind.__mro__:
        library, _, module = base.__module__.partition(".")
        if base.__name__.lower().removesuffix("cluster") == library in ("redis", "valkey"):
            return module.startswith("asyncio")
    return None


def check_client(client: object, *, asyncio: bool) -> None:
    kind: type = type(client)
    if _is_asyncio(kind) is not asyncio:
        half = "redis.asyncio or valkey.asyncio" if asyncio else "redis-py or valkey-py"
        raise TypeError(
            f"client must be a Redis or RedisCluster of {half}, not {kind.__module__}."
            f"{kind.__name__}; holdfast.{'asyncio.' * asyncio}from_url makes one"
        )
    connection = getattr(getattr(client, "connection_pool", None), "connection_class", kind)
    if getattr(connection, "__module__", "").startswith("fakeredis"):
        raise TypeError(
            "client must talk to a real server, since fakeredis has no LOCK commands: "
            "see docs/python.md#testing-code-that-locks"
        )
