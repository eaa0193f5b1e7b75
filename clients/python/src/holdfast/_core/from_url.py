"""Makes a client of redis-py, in either of its halves, for a URL."""

import inspect
import ssl
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

import redis
from redis.credentials import UsernamePasswordCredentialProvider as Login

from holdfast._core.runtime import Runtime, finish
from holdfast._core.url import Url, refusal

_TLS_CHECKS = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}


def client_for(runtime: type[Runtime], library: Any, text: str, settings: dict[str, Any]) -> Any:
    url = Url(text)
    # As in redis-py, `settings` fill in what the URL leaves out. Celery's scheme cannot say TLS.
    url.is_tls |= bool(settings.pop("ssl", False))
    host = settings.pop("host", "localhost")
    port = settings.pop("port", 26379 if url.is_sentinel else 6379)
    addresses = [(its_host or host, its_port or port) for its_host, its_port in url.addresses]
    # A pool's repr shows a password in some versions of redis-py, but not what is in a provider.
    login = _login(url.values, settings, "")
    if login and settings.setdefault("credential_provider", login) is not login:
        raise ValueError("credential_provider cannot go with a user or a password")
    if url.is_sentinel:
        name, own_login = url.values.pop("master_name"), _login(url.values, {}, "sentinel_")
    settings |= _parameters(library, url)
    if url.is_tls:
        # redis-py 5 does not check the host name unless it is told to.
        verifies = settings.get("ssl_cert_reqs", "required") not in (None, "none", ssl.CERT_NONE)
        settings.setdefault("ssl_check_hostname", verifies)
    if url.is_sentinel:
        settings |= {"ssl": True} if url.is_tls else {}
        own = {it: settings[it] for it in settings if it.startswith(("ssl", "socket_"))}
        if own_login:
            own["credential_provider"] = own_login
        elif login := settings.get("credential_provider"):
            own["redis_connect_func"] = runtime.for_library(partial(_log_in_if_asked, login))
        own |= settings.pop("sentinel_kwargs", {})
        return library.Sentinel(addresses, sentinel_kwargs=own, **settings).master_for(name)
    if url.is_unix:
        return library.Redis.from_url("unix://", **settings | {"path": url.path})
    ((settings["host"], settings["port"]),) = addresses
    client = library.Redis.from_url("rediss://" if url.is_tls else "redis://", **settings)
    client.connection_pool._holdfast_may_be_a_cluster = True
    return client


def _login(values: dict[str, str], settings: dict[str, Any], prefix: str) -> Any:
    names = (f"{prefix}username", f"{prefix}password")
    user, password = (values.pop(name, settings.pop(name, None)) for name in names)
    return Login(user, password) if user or password else None


def _parameters(library: Any, url: Url) -> dict[str, Any]:
    """Return the settings that the query gives, as redis-py reads them."""
    values = {it: url.values[it] for it in url.values if it not in ("timeout", "clientname")}
    if "protocol" in values:
        values["protocol"] = values["protocol"].lower().removeprefix("resp")
        if values["protocol"] not in ("2", "3"):
            raise refusal("has a protocol that is not 2 or 3")
    if values.get("verifypeer", "").lower() in ("full", "true"):
        del values["verifypeer"]
        values |= _TLS_CHECKS
    for name, fully in _TLS_CHECKS.items():
        if name in values:
            values[name] = values[name].lower().removeprefix("cert_")
            if values[name] == fully and not url.is_tls:
                del values[name]
    if url.is_unix:
        values.pop("socket_keepalive", None)
    kind = library.SSLConnection if url.is_tls else library.Connection
    known = {name for base in kind.__mro__ for name in inspect.signature(base.__init__).parameters}
    if values.keys() - (known - {"self", "args", "kwargs", "host", "port"}) - {"max_connections"}:
        raise refusal("has an unknown parameter: percent-encode any & in the password")
    with suppress(ValueError):
        return dict(library.connection.parse_url(f"redis://?{urlencode(values)}"))
    raise refusal("has a parameter whose value redis-py cannot read")


async def _log_in_if_asked(login: Any, connection: Any) -> None:
    """Give a Sentinel the primary's login only once it has asked for one."""
    try:
        await finish(connection.on_connect())
        await finish(connection.send_command("PING"))
        await finish(connection.read_response())
    except redis.AuthenticationError:
        if connection.credential_provider is login:
            raise
        connection.credential_provider = login
        await finish(connection.disconnect())
        await finish(connection.connect())
