"""The one narrow row that sums up a session. It holds no text, and can always be derived again."""

from enum import IntFlag

from msgspec import Struct

from fieldlift.session.events import Assignment, Population

# A shell call's mark is its verdict's place here.
VERDICTS = ("ok", "benign", "check_failed", "command_error", "environment")
FAILED = VERDICTS[2:]


class Mark(IntFlag):
    """What one reply said. A byte a reply lets a board apply any cap without reading transcripts."""

    CONFIRM = 1
    PRAISE = 2
    COMPLAINT = 4
    CORRECTION = 8
    STOPPED = 16  # by an interrupt or a refusal
    LANDED = 32  # a correction that the agent then followed
    MISSED = 64  # a correction that it did not
    TYPED = 128  # it has text in the store, so a person can review it

    REDIRECT = CORRECTION | STOPPED
    PUSHBACK = COMPLAINT | REDIRECT


class Scorecard(Struct, frozen=True, kw_only=True):
    id: str
    harness: str
    population: Population
    person: str | None
    project: str | None  # as logged, else the git remote
    folder: str | None
    task: str | None
    forked_from: str | None
    mixed: bool
    started: float | None
    ended: float | None

    model: str | None  # the one that the session counts for
    models: list[str]
    switched: bool
    assignment: Assignment | None

    # Known before the model acted, so safe to adjust for.
    opener: str
    opener_length: int
    category: str
    components: dict[str, str]
    covariates: dict[str, str | float]

    human_turns: int
    tool_calls: int
    shell_calls: int
    reply_marks: bytes
    call_marks: bytes  # the shell calls with a known result
    verified: bool | None
    # Replies in the random review: position, and the mark that the machine gave
    sampled: list[tuple[int, int]]
    counts: dict[str, int]  # the companions' numerators and denominators; zeros are left out

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost: float | None
    seconds: float | None
