"""Teams of PEs."""

from array import array
from typing import Self

from isomem import _c
from isomem._errors import fail

_made: set["Team"] = set()


class Team:
    """PEs that make collective calls together. A `with` block destroys it at its end."""

    def __init__(self, handle: int) -> None:
        self._handle: int | None = handle

    @property
    def handle(self) -> int:
        """What a kernel takes as the team."""
        if self._handle is None:
            fail("the team has been destroyed; use it only before destroy and finalize")
        return self._handle

    @property
    def rank(self) -> int:
        return _c.nvshmem_team_my_pe(self.handle)

    @property
    def size(self) -> int:
        return _c.nvshmem_team_n_pes(self.handle)

    def translate(self, rank: int, to: "Team") -> int | None:
        """The rank that a member has in another team, if it is in both."""
        translated = _c.nvshmem_team_translate_pe(self.handle, rank, to.handle)
        return None if translated < 0 else translated

    def split(self, ranks: range) -> "Team | None":
        """Collective. The team of these ranks, or None if this PE is not among them."""
        made = array("i", [0])
        _c.nvshmem_team_split_strided(self.handle, ranks.start, ranks.step, len(ranks), 0, 0, made)
        return None if made[0] == _c.NVSHMEM_TEAM_INVALID else _adopt(made[0])

    def split_2d(self, width: int) -> tuple["Team", "Team"]:
        """Collective. This PE's row and column, when the members are laid out in rows."""
        row, column = array("i", [0]), array("i", [0])
        _c.nvshmem_team_split_2d(self.handle, width, 0, 0, row, 0, 0, column)
        return _adopt(row[0]), _adopt(column[0])

    def destroy(self) -> None:
        """Collective, and waits for the GPU to fall idle."""
        if self._handle is not None:
            _c.nvshmem_team_destroy(self._handle)
            self._handle = None
            _made.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:  # Or the others may not be here to meet.
            self.destroy()


def _adopt(handle: int) -> Team:
    _made.add(team := Team(handle))
    return team


def forget_all() -> None:
    """The next job gives their handles to other teams."""
    while _made:
        _made.pop()._handle = None


WORLD = Team(_c.NVSHMEM_TEAM_WORLD)
SHARED = Team(_c.NVSHMEM_TEAM_SHARED)
NODE = Team(_c.NVSHMEMX_TEAM_NODE)
