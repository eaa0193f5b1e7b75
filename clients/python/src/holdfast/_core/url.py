"""Checks a URL before redis-py sees it, because its errors can quote part of a password."""

import re
from urllib.parse import parse_qs, urlsplit

_ESCAPE = "percent-encode any / ? # @ [ ] in the password"


def checked(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("the Redis URL must start with redis://, rediss:// or unix://")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        parts = None
    # Raised out here, so that the error which quotes the URL is not chained to it.
    if parts is None:
        raise ValueError(f"the Redis URL has a bad host or port; {_ESCAPE}")
    if parts.scheme != "unix":
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError(f"the Redis URL has an @ after its host; {_ESCAPE}")
        # redis-py would fall back to database 0, where the same key is another lock.
        if not re.fullmatch(r"/?\d*/?", parts.path):
            raise ValueError("the Redis URL's path must be a database number")
        named = [parts.path.strip("/"), *parse_qs(parts.query).get("db", [])]
        if len({number.lstrip("0") for number in named if number}) > 1:
            raise ValueError("the Redis URL names two databases")
    return url
