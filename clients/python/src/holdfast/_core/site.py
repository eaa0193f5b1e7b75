"""What all the locks of one redis-py client share."""

from typing import Any

from holdfast._core.batches import Batches
from holdfast._core.options import Options
from holdfast._core.owners import OwnerClaims
from holdfast._core.pool import Pool
from holdfast._core.replies import Answer
from holdfast._core.runtime import Runtime
from holdfast._core.topology import topology_of
from holdfast._core.turns import Turns

_DEFAULT_LEASE = 60.0
_MOST_WAITING_FOR_A_KEY = 8


class Site:
    """One server, group or cluster, as one process or event loop sees it."""

    def __init__(self, runtime: Runtime, client: Any) -> None:
        self.runtime = runtime
        self.topology = topology_of(runtime, client)
        self.pool = Pool(self.topology)
        self.encoder = client.get_encoder()
        self.owners = OwnerClaims()
        self.renewals = Batches(runtime)
        self.waits = Turns(runtime, _MOST_WAITING_FOR_A_KEY)
        # The calls on one grant go one at a time, because each states its count of holds.
        self.calls = Turns(runtime, 1)
        # What `Runtime.at_exit` returned. Dropping it closes the pool.
        self.clean_up: object = None
        self._default_lease = _DEFAULT_LEASE

    def lease(self, options: Options) -> float:
        return options.lease or self._default_lease

    def shrinks_lease(self, options: Options, asked: float, answer: Answer) -> bool:
        """If the server refused the default lease, adopt its limit and say to ask again."""
        limit = answer.lease_limit
        if options.lease is not None or limit is None or limit >= asked:
            return False
        self._default_lease = limit
        return True


def site_of(runtime: Runtime, client: Any) -> Site:
    # Kept on the pool, which short-lived clients often share, and collected with it.
    attributes = vars(getattr(client, "connection_pool", client))
    site: Site | None = attributes.get("_holdfast")
    if site is not None and site.runtime is not runtime:
        # It dates from before a fork or a monkey patch, or from another event loop.
        attributes.pop("_holdfast", None)
        site = None
    if site is None:
        site = attributes.setdefault("_holdfast", Site(runtime, client))
    return site
