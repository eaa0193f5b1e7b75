"""Reads a URL as docs/using.md#urls says. No error quotes it: any part may be a password's.

redis-py's parser knows no Sentinels, quotes what it refuses, and reads a bad database as 0.
"""

import re
from urllib.parse import unquote

from holdfast._core.options import check_type

_FORM = re.compile(r"([\w+-]+)://([^/?#]*)([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)
_ADDRESS = re.compile(r"(?:\[([\w:.%]+)\]|([\w.-]*))(?::(.*))?", re.DOTALL)
_SERVER = {"redis", "rediss", "valkey", "valkeys"}
_UNIX = {"unix", "redis+unix", "valkey+unix", "redis+socket", "redis-socket"}
_SENTINEL = {"redis-sentinel", "rediss-sentinel", "sentinel"}
_ALIASES = {
    "database": "db",
    "virtual_host": "db",
    "user": "username",
    "pass": "password",
    "sentinelmasterid": "master_name",
}
_PLURALS = {"db": "databases", "username": "users", "password": "passwords", "master_name": "names"}
_ENCODE = "percent-encode any / ? # & % in the password"


def refusal(fault: str) -> ValueError:
    return ValueError(f"the Redis URL {fault}")


class Url:
    """Its addresses or its path, and every other part under the name of redis-py's parameter."""

    def __init__(self, text: str) -> None:
        check_type("url", text, str, "a str")
        # A host that is left out is empty, and a port 0.
        self.addresses: list[tuple[str, int]] = []
        self.path = ""
        self.values: dict[str, str] = {}
        text = text.strip()
        scheme = text.partition("://")[0].lower()
        if scheme not in _SERVER | _UNIX | _SENTINEL or "://" not in text:
            raise refusal("must start with redis://, rediss://, unix:// or redis-sentinel://")
        self.is_unix, self.is_sentinel = scheme in _UNIX, scheme in _SENTINEL
        self.is_tls = scheme in ("rediss", "valkeys", "rediss-sentinel")
        celerys = re.split(r"(?i)\s*;\s*(?=sentinel://)", text)
        parts = [_FORM.findall(it)[0][1:] for it in (celerys if scheme == "sentinel" else [text])]
        # First, since with such an @ the rest is misread, and would be blamed for something else.
        for authority, path, query, fragment in parts:
            if "@" in (fragment if self.is_unix and not authority else path + query + fragment):
                raise refusal(f"has an @ after its host: {_ENCODE}")
        for part in parts:
            self._read(*part)
        if self.is_sentinel and "master_name" not in self.values:
            raise refusal("must end with #NAME, which is what the Sentinels call the primary")

    def _read(self, authority: str, path: str, query: str, fragment: str) -> None:
        login, _, hosts = authority.rpartition("@")
        user, password = login.split(":", 1) if ":" in login else ("", login)
        self._set("username", user)
        self._set("password", password)
        if fragment and (not self.is_sentinel or re.search("[#&=]", fragment)):
            raise refusal(f"has a # that names no Sentinel's primary: {_ENCODE}")
        self._set("master_name", fragment)
        if self.is_unix:
            if hosts not in ("", "localhost") or not path.strip("/"):
                raise refusal("must have a socket's path and no host, as in unix:///run/redis.sock")
            self.path = _decoded(path)
        else:
            if "," in hosts and not (self.is_sentinel and all(hosts.split(","))):
                raise refusal("has an empty host, or several hosts for one server")
            self.addresses += map(self._address, hosts.split(","))
            self._set("db", path.removeprefix("/").removesuffix("/"))
        for parameter in filter(None, query.split("&")):
            name, has_value, value = parameter.partition("=")
            if not has_value:
                raise refusal(f"has a parameter with no value: {_ENCODE}")
            name = _decoded(name).lower()
            self._set(_ALIASES.get(name, name), value)

    def _address(self, text: str) -> tuple[str, int]:
        if not (found := _ADDRESS.fullmatch(text)):
            raise refusal("has a bad host")
        if (port := found[3]) and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
            raise refusal(f"has a bad port: {_ENCODE}")
        return found[1] or found[2], int(port or 0)

    def _set(self, name: str, encoded: str) -> None:
        if not (value := _decoded(encoded)):
            return
        if name == "db":
            if not re.fullmatch("[0-9]{1,10}", value):
                raise refusal("has a database that is not a number")
            value = str(int(value))
        if self.values.setdefault(name, value) != value:
            thing = _PLURALS.get(name.removeprefix("sentinel_"), "values for one parameter")
            raise refusal(f"has two {thing}")


def _decoded(text: str) -> str:
    # Strict decoding would raise an error that has the text in it.
    decoded = unquote(text, errors="surrogateescape")
    if re.search("[\ud800-\udfff]", decoded):
        raise refusal("has a part that is not UTF-8")
    return decoded
