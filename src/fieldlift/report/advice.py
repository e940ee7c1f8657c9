"""What to look at and what to do next, which matters most when there is no clear winner."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from fieldlift.board import Board
from fieldlift.board.cards import Cards
from fieldlift.board.failures import Failure, measure_of
from fieldlift.board.pace import Need
from fieldlift.board.questions import Question
from fieldlift.board.treatment import levels
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Command, Note, Section, Table
from fieldlift.report.links import to_evidence
from fieldlift.session import Mark

ShowCommand = Callable[[str], str]  # from a session's id to the command line that shows it, or to nothing

_PROGRAMS = {"claude_code": "claude", "codex": "codex", "gemini_cli": "gemini", "opencode": "opencode"}
_RIVALS = 6  # the most used arms, among which an experiment's two are chosen
_KINDS = {
    "check_failed": "A test, lint or build failed",
    "command_error": "Command error",
    "environment": "Environment",
    "tool_fault": "Tool fault",
    "api_error": "API error",
}


def failure_name(kind: str, cause: str | None) -> str:
    return ": ".join(filter(None, [_KINDS.get(kind, kind), cause and cause.replace("_", " ")]))


def failure_line(failure: Failure) -> str:
    name = failure_name(failure.kind, failure.cause)
    return f"{name} ({words.count(failure.count, 'time')} in {words.count(failure.sessions, 'session')})"


def failures_table(found: Sequence[Failure], whose: Question) -> list[Block]:
    """For the web app. `whose` names the sessions in which they were counted."""
    rows = []
    for failure in found:
        question = replace(whose, measure=measure_of(failure.kind, failure.cause))
        examples = [
            " → ".join(words.excerpt(text, 90) for text in (example.call, example.evidence) if text)
            for example in failure.examples
        ]
        counts = (to_evidence(f"{count:,}", question) for count in (failure.count, failure.sessions))
        rows.append([failure_name(failure.kind, failure.cause), *counts, "\n".join(dict.fromkeys(examples))])
    return [Table(["Cause", "Times", "Sessions", "For example"], rows, words=(0, 3))] if rows else []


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
        redirects = sum(bool(mark & Mark.REDIRECT) for mark in card.reply_marks)
        stopped = f"{redirects} of {words.count(len(card.reply_marks), 'reply', 'replies')}"
        when = f" on {words.day(card.started)}" if card.started else ""
        blocks.append(f"{card.model}{when}: {stopped} corrected or stopped it")
        blocks += [Command(command)] if (command := show(card.id)) else []
    return Section("Most-corrected sessions", blocks)


def needs_table(needs: Sequence[Need], pace: float | None) -> list[Block]:
    rows = [[f"{words.size(need.gap)} points", f"{need.sessions:,}", words.span(need.days)] for need in needs]
    if not pace:
        return [Table(["To see a gap of", "Sessions"], [row[:2] for row in rows])]
    rate = f"{pace:,.0f} sessions a day" if pace >= 5 else f"{pace * 7:.2g} sessions a week"
    rate = "1 session a week" if rate == "1 sessions a week" else rate
    return [Table(["To see a gap of", "Sessions", f"At your {rate}"], rows)]


def next_step(board: Board, options: Sequence[str]) -> Section:
    """`options` are what a command needs to see the same store."""
    pair = board.top_pair
    if board.lead is None or board.fault or (board.winner and pair and pair.grade == "randomised"):
        return Section()
    group = board.lead.group
    blocks: list[Block]
    if group.kind == "experiment" and not board.is_disputed and not group.has_mismatch:
        blocks = [f"{_purpose(board)} keep the experiment running."]
    else:
        if board.is_disputed:
            pair = next(win for _, win in board.elsewhere if pair and win.b == pair.a)
        names = [pair.a, pair.b] if pair else list(board.entries)
        rivals = f"{pair.a} or {pair.b}" if pair else _any_two(names, board.by)
        action = f"run an experiment: let a coin choose {rivals} for each session"
        blocks = [f"{_purpose(board)} {action}.", *_commands(board, names, options)]
    note = Note("Both arms together, split 50:50, for a four-in-five chance of seeing the gap.")
    return Section("What to do next", [*blocks, *needs_table(board.needs, board.pace), note])


def _purpose(board: Board) -> str:
    """Why an experiment is needed, as the start of a sentence."""
    pair, gap = board.top_pair, f"a gap of {words.size(board.smallest_gap or 0)} points or more"
    if board.is_disputed:
        return "To settle it,"
    if board.winner:
        return "To rule out the choice of task,"
    if board.lead and board.lead.group.has_mismatch:
        return "More sessions will not settle it. Find why the shares are off, and then"
    if pair and pair.separated:
        return "To settle it," if pair.grade == "randomised" else "To rule out other causes,"
    if pair:
        return f"These sessions could only have shown {gap}. To settle it,"
    return f"Even split at random, this many sessions could only show {gap}. To get an answer,"


def _any_two(names: Sequence[str], noun: str) -> str:
    return f"{names[0]} or another {noun}" if len(names) == 1 else f"one of two {words.plural(noun)}"


def _commands(board: Board, names: Sequence[str], options: Sequence[str]) -> list[Block]:
    """What starts that experiment, with the arm that is used most as the control."""
    if board.by == "harness":
        return []
    cards, column = board.cohort.cards, levels(board.cohort.cards, board.by)
    sizes = column.sizes()
    used = {
        name: cards[column.where({name}.__contains__)]
        for name in sorted(names, key=lambda n: -sizes[n])[:_RIVALS]
    }
    programs = {name: _PROGRAMS.keys() & own.harness.distinct() for name, own in used.items()}
    # A launch starts one program, so two that were used in the same one come first.
    both = (two for two in combinations(used, 2) if programs[two[0]] & programs[two[1]])
    rivals = {name: used[name] for name in next(both, list(used)[:2])}
    arms = [_arm(board, name, own) for name, own in rivals.items()]
    arms += [_arm(board, other, cards[:0]) for other in ("OTHER", "ANOTHER")[: 2 - len(arms)]]
    shared = set(_PROGRAMS).intersection(*(programs[name] for name in rivals))
    agent = [_PROGRAMS[min(shared)]] if shared and rivals else ["YOUR-AGENT", f"{{{board.by}}}"]
    create = ["experiment", "create", "trial", *(word for arm in arms for word in ("--arm", f"{arm}=1"))]
    return [
        Command(shlex.join(["fieldlift", *create, *options])),
        Command(shlex.join(["fieldlift", "launch", "trial", *options, "--", *agent])),
    ]


def _arm(board: Board, name: str, cards: Cards) -> str:
    if board.by != "model":
        return f"{board.by}:{name}{'.md' * (board.by == 'prompt')}"
    # The board's name for a model may lack the date or the prefix that an agent needs.
    latest = cards.models[np.argsort(np.nan_to_num(cards.started), kind="stable")[-1:]]
    return next((m for models in latest for m in models if board.cohort.model_name(m) == name), name)
