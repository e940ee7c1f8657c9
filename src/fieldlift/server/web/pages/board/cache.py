"""Boards, and whatever is made from them, kept until a scorecard changes."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from fieldlift import board
from fieldlift.board.evidence import Ledger
from fieldlift.ingest import Scorer
from fieldlift.store import scorecards

T = TypeVar("T")

_BOARDS = 6  # each holds its sessions' columns
_PARTS = 32  # pages, charts and answers, for each board


class Memo:
    """Keeps what was used last. It makes one thing at a time, so those who ask together share the work."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._held: OrderedDict[Hashable, Any] = OrderedDict()
        self._holding, self._making = threading.Lock(), threading.RLock()

    def get(self, key: Hashable, make: Callable[[], T], is_good: Callable[[T], bool] = lambda _: True) -> T:
        if (found := self._find(key, is_good)) is not None:
            return found
        with self._making:
            if (found := self._find(key, is_good)) is not None:
                return found
            with self._holding:
                self._held = OrderedDict(item for item in self._held.items() if is_good(item[1]))
            made = make()
            with self._holding:
                self._held[key] = made
                if len(self._held) > self._most:
                    self._held.popitem(last=False)
            return made

    def _find(self, key: Hashable, is_good: Callable[[T], bool]) -> T | None:
        with self._holding:
            found: T | None = self._held.get(key)
            if found is None or not is_good(found):
                return None
            self._held.move_to_end(key)
            return found


class CachedBoard:
    """A board, the evidence behind it, and the `parts` of pages that were made from it."""

    def __init__(self, scorer: Scorer, request: board.Request, edition: str) -> None:
        self.edition, self.begun = edition, time.monotonic()
        (self.board,) = board.boards(scorer, request)
        self.ledger, self.parts = Ledger(self.board), Memo(_PARTS)


class BoardCache:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._boards = scorer, Memo(_BOARDS)

    def get(self, request: board.Request) -> CachedBoard:
        asked, filters = time.monotonic(), request.filters
        with self._scorer.store.reading() as db:
            edition = scorecards.edition(db)
            # An age moves with the clock, but the board changes only when it passes a session's start.
            since, until = (
                None if limit is None else scorecards.last_start(db, math.nextafter(limit, -math.inf))
                for limit in (filters.since, filters.until)
            )
        return self._boards.get(
            replace(request, filters=replace(filters, since=since, until=until)),
            lambda: CachedBoard(self._scorer, request, edition),
            # While sessions pour in, no two readers see one edition. A board begun since they asked will do.
            lambda held: held.edition == edition or held.begun > asked,
        )
