"""What the pages work on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from fieldlift.arena.hall import Hall
from fieldlift.errors import StoreError
from fieldlift.ingest import Scorer
from fieldlift.intake.desk import Desk
from fieldlift.server.watching import Watch

_PATIENCE = 2  # seconds


@dataclass(frozen=True, eq=False)
class Site:
    """The running server's parts, as every page gets them."""

    desk: Desk
    watch: Watch
    options: Sequence[str] = ()  # what a command needs to see the same store
    arena: Hall | None = None

    @property
    def scorer(self) -> Scorer:
        return self.desk.scorer

    def catch_up(self, *, scored: bool = True) -> None:
        """Stores and scores what has come in. A store that takes no writes is still worth showing."""
        with suppress(StoreError, TimeoutError):
            self.desk.flush().result(_PATIENCE)
            if scored:
                self.watch.refresh(_PATIENCE)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]
