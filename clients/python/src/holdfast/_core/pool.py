"""Connections that are kept for the next request."""

from collections import deque
from typing import NamedTuple

from holdfast._core.runtime import Link
from holdfast._core.topology import Address, Topology

_MOST_IDLE = 32


class Loan(NamedTuple):
    link: Link
    address: Address
    home: deque[Link]


class Pool:
    """The idle connections to each address. It never makes a request wait."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._idle: dict[Address, deque[Link]] = {}

    async def borrow(self, address: Address, seconds: float) -> Loan:
        home = self._idle.get(address)
        if home is None:
            home = self._idle.setdefault(address, deque())
        while link := _pop(home):
            if link.is_sound():
                return Loan(link, address, home)
            await link.close()
        return Loan(await self._topology.connect(address, seconds), address, home)

    async def give_back(self, loan: Loan) -> None:
        if self._idle.get(loan.address) is loan.home and len(loan.home) < _MOST_IDLE:
            loan.home.append(loan.link)
        else:
            await loan.link.close()

    async def discard(self, address: Address) -> None:
        """Close the idle connections, and those on loan when they come back."""
        home = self._idle.pop(address, deque())
        while link := _pop(home):
            await link.close()

    async def close(self) -> None:
        for address in list(self._idle):
            await self.discard(address)


def _pop(links: deque[Link]) -> Link | None:
    try:
        return links.pop()
    except IndexError:
        return None
