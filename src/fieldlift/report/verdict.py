"""What the evidence allows a board to say, in plain words."""

from fieldlift.board import Board
from fieldlift.report import words
from fieldlift.report.method import left_out
from fieldlift.stats import Pair

_CAVEAT = "the choice of task could explain it"


def pair_sentence(pair: Pair) -> str:
    """Each grade of evidence has its own strongest claim, and only a winner gets one."""
    if pair.net is None:
        return f"{pair.a} and {pair.b} cannot be compared yet. {pair.reason}"
    if pair.net.estimate < 0:
        return pair_sentence(pair.reversed())
    assert pair.net
    gap = f"{words.size(pair.net.estimate)} points (95% interval {words.interval(pair.net)})"
    if pair.winner and pair.grade == "randomised":
        return f"{pair.a} improves on {pair.b} by {gap}."
    if pair.winner:
        return f"{pair.a} did better than {pair.b} in the same weeks, by {gap}; {_CAVEAT}."
    ahead = f"{pair.a} is ahead of {pair.b} by {gap}"
    if words.size(pair.net.estimate) == "0":
        return f"{pair.a} and {pair.b} are level (95% interval {words.interval(pair.net)})."
    if pair.separated or pair.grade in ("sequential", "descriptive"):
        return f"{ahead}, but that names no winner. {pair.reason}"
    if pair.net.low > 0:
        return f"{ahead}, but with this many comparisons chance could explain it."
    return f"{ahead}, which chance could explain."


def headline(pair: Pair) -> str:
    if not pair.winner:
        return "No clear winner."
    return f"{pair.winner} {'is better' if pair.grade == 'randomised' else 'did better'}."


def verdict(board: Board) -> list[str]:
    """A headline, and the sentences that support it."""
    pair, pairs = board.top_pair, board.leading_pairs
    if pair is None:
        return _no_estimate(board)
    support = [
        pair_sentence(pair),
        *(f"In {s.place}, {pair_sentence(win)}" for s, win in board.elsewhere[:3]),
    ]
    if board.winner:
        claim = "is the best" if all(each.grade == "randomised" for each in pairs) else "did best"
        return [f"{board.winner} {claim} of the {words.count(len(pairs) + 1, board.by)} compared.", *support]
    if board.is_disputed:
        return ["No clear winner: the rankings disagree.", *support]
    if not (wins := [each for each in pairs if each.winner]):
        return ["No clear winner.", *support]
    rivals, beaten = [each.b for each in pairs if not each.winner], words.listed([win.b for win in wins])
    is_proven = all(win.grade == "randomised" for win in wins)
    decided = f"improve on {beaten}." if is_proven else f"beat {beaten} in the same weeks; {_CAVEAT}."
    undecided = f"No clear winner: {pair.a} leads, but is not shown to beat {words.listed(rivals, 4)}."
    return [undecided, support[0], f"{pair.a} does {decided}", *support[1:]]


def _no_estimate(board: Board) -> list[str]:
    sessions, names, noun = words.count(len(board.cohort.cards), "session"), list(board.entries), board.by
    if board.lead is None:
        why = left_out(board) if board.left_out else "Run `fieldlift` to read your agents' logs."
        return ["There are no sessions to rank.", why]
    if fault := board.fault:
        return [
            "No clear winner: most of the sessions cannot be used.",
            f"{words.sessions_that(fault.sessions, fault.reason)}. If that is a fault of the logs, correct "
            "them and read them into a new store.",
        ]
    if len(names) == 1:
        return [
            f"No clear winner: there is only one {noun} so far.",
            f"{names[0]} has {sessions}, and nothing to be compared with. Here is how it has been doing, "
            f"and what it would take to test another {noun} against it.",
        ]
    return [
        f"No clear winner: {sessions} cannot tell these {words.count(len(names), noun)} apart.",
        "The raw rates below describe what happened, but rank nothing: they mix each "
        f"{noun}'s effect with who used it, and for what.",
    ]


def recommendation(board: Board) -> tuple[str | None, str] | None:
    """The best estimate that fits the budget, and how far to trust that."""
    budget = board.request.budget
    if budget is None or board.lead is None:
        return None
    within = f"Within {words.dollars(budget)} a session"
    priced = [entry for entry in board.lead.ranked if entry.cost is not None]
    fitting = [entry for entry in priced if (entry.cost or 0) <= budget]
    if not priced:
        return (
            None,
            f"{within}, nothing can be recommended: no {board.by} has both an estimate and a known cost.",
        )
    if not fitting:
        cheapest = min(priced, key=lambda entry: entry.cost or 0)
        return (
            None,
            f"{within}, nothing fits: the cheapest is {cheapest.name}, at {words.dollars(cheapest.cost)}.",
        )
    best, *others = fitting
    choice = f"{within}, {best.name} ({words.dollars(best.cost)})"
    if not others:
        return best.name, f"{choice} is the only one that fits."
    rivals = [entry for entry in others if board.pair(best.name, entry.name).winner != best.name]
    if not rivals:
        return best.name, f"{choice} did better than every other that fits."
    named = words.listed([f"{entry.name} ({words.dollars(entry.cost)})" for entry in rivals], 3)
    return best.name, f"{choice} has the best estimate, but is not shown to be better than {named}."
