"""Names the conversations that bring no id, by how they open."""

import re
from itertools import accumulate

from cachetools import LRUCache

from fieldlift.readers.messages.items import Call, Request, Said, is_output
from fieldlift.session import stable_key

_CLOCK = re.compile(r"\d{4}-\d\d-\d\d|\d?\d:\d\d(?::\d\d(?:\.\d+)?)?")  # many system prompts tell the time
_CONVERSATIONS = 20_000
_EXAMPLES = 20  # exchanges that may stand before the first real one


class History:
    """A hash of each start of a request's history. Results are left out, since clients shorten old ones."""

    def __init__(self, request: Request, user: str | None) -> None:
        items = [item for item in request.items if isinstance(item, Said | Call)]
        words = (item.text if isinstance(item, Said) else item.id for item in items)
        self.hashes = list(
            accumulate(words, stable_key, initial=stable_key(user, _CLOCK.sub("", request.system)))
        )
        answers = [i for i in range(1, len(items)) if is_output(items[i]) and not is_output(items[i - 1])]
        # The ids that its conversation could have: one for each earlier request, and last, one for this.
        self.ids = [f"chat-{self.hashes[i]}" for i in [*answers[:_EXAMPLES], -1]]


class Openings:
    """A conversation is named for its first request. Those that open alike get a suffix, and share an arm."""

    def __init__(self) -> None:
        self._latest: LRUCache[str, str] = LRUCache(_CONVERSATIONS)  # by the hash of its latest request
        self._opened: LRUCache[str, int] = LRUCache(_CONVERSATIONS)

    def continued(self, history: History, *, moves_on: bool) -> str | None:
        """The conversation whose latest request this one repeats or extends."""
        known = next((each for each in reversed(history.hashes[1:]) if each in self._latest), None)
        if known and moves_on:
            self._latest[history.hashes[-1]] = self._latest.pop(known)
        return known and self._latest[history.hashes[-1] if moves_on else known]

    def begin(self, history: History, stored: str | None, now: float) -> str:
        """`stored` is the first of the history's ids that a session has already."""
        opening = stored or history.ids[-1]
        # After a restart, a history that grew from a stored opening is taken for that conversation.
        is_taken = opening in self._opened or stored == history.ids[-1]
        self._opened[opening] = count = self._opened.get(opening, 0) + 1
        session = f"{opening}.{stable_key(now, count)[:8]}" if is_taken else opening
        self._latest[history.hashes[-1]] = session
        return session


def opening_of(session: str) -> str:
    return session.partition(".")[0]
