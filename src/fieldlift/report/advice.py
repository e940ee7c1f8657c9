"""What to look at and what to do next, which matters most when there is no clear winner."""

from collections.abc import Callable, Sequence

from fieldlift.board import Board
from fieldlift.board.build import redirects
from fieldlift.board.failures import Failure
from fieldlift.board.pace import Need
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Command, Note, Section, Table

ShowCommand = Callable[[str], str]  # from a session's id to the command line that shows it, or to nothing

_KINDS = {
    "check_failed": "A test, lint or build failed",
    "command_error": "Command error",
    "environment": "Environment",
    "tool_fault": "Tool fault",
    "api_error": "API error",
}


def failure_line(failure: Failure) -> str:
    name = ": ".join(filter(None, [_KINDS[failure.kind], failure.cause and failure.cause.replace("_", " ")]))
    return f"{name} ({words.count(failure.count, 'time')} in {words.count(failure.sessions, 'session')})"


def failures(board: Board, text: Callable[[str], str] | None) -> Section:
    """`text` prepares an excerpt. Without it there are none."""
    items = []
    for failure in board.failures:
        excerpts = [text(example.evidence or example.call) for example in failure.examples] if text else []
        items.append(
            "\n".join([failure_line(failure), *(words.excerpt(each, 76) for each in excerpts if each)])
        )
    return Section("Commonest failures", [Bullets(items)] if items else [])


def most_corrected(board: Board, show: ShowCommand) -> Section:
    blocks: list[Block] = []
    for card in board.most_corrected:
        stopped = f"{redirects(card)} of {words.count(len(card.reply_marks), 'reply', 'replies')}"
        when = f" on {words.day(card.started)}" if card.started else ""
        blocks.append(f"{card.model}{when}: {stopped} corrected or stopped it")
        blocks += [Command(command)] if (command := show(card.id)) else []
    return Section("Most-corrected sessions", blocks)


def needs_table(needs: Sequence[Need], pace: float | None) -> list[Block]:
    rows = [[f"{words.size(need.gap)} points", f"{need.sessions:,}", words.span(need.days)] for need in needs]
    if not pace:
        return [Table(["To see a gap of", "Sessions"], [row[:2] for row in rows])]
    rate = f"{pace:,.0f} sessions a day" if pace >= 5 else f"{pace * 7:.2g} sessions a week"
    return [Table(["To see a gap of", "Sessions", f"At your {rate}"], rows)]


def next_step(board: Board) -> Section:
    pair, noun = board.top_pair, board.by
    if board.lead is None or board.fault or (board.winner and pair and pair.grade == "randomised"):
        return Section()
    gap = f"a gap of {words.size(board.smallest_gap or 0)} points or more"
    if board.is_disputed:
        reach = "To settle it,"
    elif board.winner:
        reach = "To rule out the choice of task,"
    elif pair:
        reach = f"These sessions could only have shown {gap}. To settle it,"
    else:
        reach = f"Even split at random, this many sessions could only show {gap}. To get an answer,"
    if board.is_disputed:
        pair = next(win for _, win in board.elsewhere if pair and win.b == pair.a)
    if pair:
        rivals = f"{pair.a} or {pair.b}"
    else:
        rivals = (
            f"{next(iter(board.entries))} or another {noun}"
            if len(board.entries) == 1
            else f"one of two {noun}s"
        )
    running = board.lead.group.kind == "experiment" and not board.is_disputed
    action = (
        "keep the experiment running"
        if running
        else f"run an experiment: let a coin choose {rivals} for each session"
    )
    return Section(
        "What to do next",
        [
            f"{reach} {action}.",
            *needs_table(board.needs, board.pace),
            Note("Both arms together, split 50:50, for a four-in-five chance of seeing the gap."),
        ],
    )
