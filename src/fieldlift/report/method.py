"""How a board was made: its method, sample and omissions, and in full its diagnostics."""

from collections.abc import Iterator

from fieldlift.board import Board, Standing
from fieldlift.board.questions import Question
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Note, Section, Table
from fieldlift.report.links import to_evidence
from fieldlift.stats import Counts

MEANINGS = {
    "confirmed": "Confirmed: replies that say it works.",
    "praise": "Praise: praise minus complaints.",
    "on_course": "On course: replies that neither correct nor stop the agent.",
    "bash": "Bash: commands without an error of the agent's making.",
    "steerability": "Steerable: corrections that landed.",
    "cost": "Cost is a session's mean, at API list prices unless logged.",
    "time": "Time is a session's median working time.",
}


def method(board: Board) -> Section:
    cohort, lead, (reply_cap, call_cap) = board.cohort, board.lead, board.caps
    people, projects = ({*each.distinct()} - {None} for each in (cohort.cards.person, cohort.cards.project))
    who = words.count(len(people), "person", "people") if people else "an unknown person"
    when = (
        " to ".join(dict.fromkeys(map(words.day, board.window))) + " (UTC)"
        if board.window
        else "with no times"
    )
    sessions = words.count(len(cohort.cards), f"{cohort.population} session")
    sample = f"Sample: {sessions} by {who} in {words.count(max(len(projects), 1), 'project')}, {when}."
    items = [to_evidence(sample, Question("sessions"))] if lead else []
    for standing in board.standings:
        if standing is lead or standing.ranked:
            scope = "" if standing is lead else f" ({standing.group.name})"
            items.append(f"Method{scope}: {standing.group.estimator}. {standing.group.why}")
    items.append(left_out(board))
    if lead is None:
        return Section("Method", [Bullets(items)])
    weights = {name: weight for name, weight in board.weights.items() if name in lead.group.headline}
    if len(set(weights.values())) > 1:
        items.append(f"Weights: {', '.join(f'{name} {weight:g}' for name, weight in weights.items())}.")
    if board.request.half_life:
        items.append(f"A session counts half after {board.request.half_life:g} days.")
    items += [f"Counted as {name}: {', '.join(logged)}." for name, logged in cohort.spellings.items()]
    if lead.group.corrected:
        items.append("The labeller's errors are corrected from your review.")
    elif lead.ranked and {"confirmed", "praise", "on_course"} & set(lead.group.headline):
        items.append(
            "Replies are machine-labelled, so effects are probably understated. "
            "`fieldlift review` corrects that."
        )
    legend = Note(
        f"Rates count each session's first {reply_cap} replies and {call_cap} commands. "
        f"{' '.join(MEANINGS.values())} "
        "A session is informative if it has a reply or a checked outcome, or where those are rare, "
        "a command."
    )
    return Section("Method", [Bullets(items), legend])


def left_out(board: Board) -> str:
    return words.left_out((each.sessions, each.reason) for each in board.left_out)


def explanation(board: Board, standing: Standing) -> Iterator[Section]:
    rows = [
        [f"{pair.a} − {pair.b}", words.with_margin(pair.net), pair.grade, pair.winner or words.NONE]
        for pair in standing.group.pairs
    ]
    yield Section(
        "Every pair", [Table(["Pair", "Net", "Evidence", "Winner"], rows, words=(0, 2, 3))] if rows else []
    )
    yield Section("Against the average model in the same sessions", _counterfactual(board, standing))
    yield Section("Diagnostics", list(_diagnostics(board, standing)))
    yield Section("Model facts", _facts(standing))


def _counterfactual(board: Board, standing: Standing) -> list[Block]:
    def cells(counts: Counts | None) -> list[str]:
        if counts is None:
            return [words.NONE] * 2
        margin = (counts.expected.high - counts.expected.low) / 2
        return [
            f"{counts.total - counts.observed:,.0f}",
            f"{counts.total - counts.expected.estimate:,.0f} ±{margin:,.0f}",
        ]

    rows = [
        [entry.name, *cells(entry.arm.counts.get("on_course")), *cells(entry.arm.counts.get("bash"))]
        for entry in standing.ranked
        if entry.arm.counts
    ]
    columns = [board.by.capitalize(), "Corrections", "Expected", "Command errors", "Expected"]
    return [Table(columns, rows)] if rows else []


def _diagnostics(board: Board, standing: Standing) -> Iterator[Block]:
    checks = standing.group.diagnostics
    if checks:
        rows = [
            [
                entry.name,
                f"{entry.arm.used:,}",
                f"{checks.effective_sessions.get(entry.name, 0):,.0f}",
                words.percent(1 - entry.totals["silent"] / max(entry.totals["sessions"], 1)),
                words.percent(entry.totals["switched"] / max(entry.totals["sessions"], 1)),
            ]
            for entry in standing.ranked
        ]
        yield Table([board.by.capitalize(), "Sessions used", "Effective", "With a reply", "Switched"], rows)
    if checks and checks.balance:
        rows = [
            [item.covariate, f"{item.before:.2f}", words.NONE if item.after is None else f"{item.after:.2f}"]
            for item in checks.balance
        ]
        yield Table(["Largest imbalance, in SDs", "As logged", "After weighting"], rows)
    if items := list(_findings(board, standing)):
        yield Bullets(items)


def _findings(board: Board, standing: Standing) -> Iterator[str]:
    if checks := standing.group.diagnostics:
        yield f"Overlap: {checks.overlap:.0%} of the sessions had a counterpart and were used."
        if checks.sample_ratio_p is not None:
            yield f"Shares against the logged probabilities: p = {checks.sample_ratio_p:.2g}."
        if checks.response_p is not None:
            yield f"Equal response rates: p = {checks.response_p:.2g}."
    if standing is not board.lead:
        return
    if (pair := board.top_pair) and pair.overturned_by is not None:
        yield (
            f"Hidden confounding: a trait that moves a session by {words.size(pair.overturned_by)} points, "
            f"split 60:40 between {pair.a} and {pair.b}, would undo the gap between them."
        )
    if pair and (test := board.permutation):
        result = f"p = {test.p_value:.2g}" if test.draws else "not possible"
        yield f"Permutation test of {pair.a} against {pair.b}: {result}. {test.how}"
    if placebo := board.placebo:
        yield f"Placebo: {placebo.alarms} of {placebo.runs} runs found a gap; 1 in 20 may. {placebo.how}"
    else:
        yield "Placebo: there are too few sessions to run one."


def _facts(standing: Standing) -> list[Block]:
    rows = []
    for entry in standing.entries:
        facts = entry.facts
        sizes = [f"{size:g}B" for size in (facts.parameters, facts.active_parameters) if size]
        cells = [
            {True: "open", False: "closed", None: None}[facts.open_weights],
            facts.predecessor,
            "/".join(sizes),
            facts.context and f"{facts.context / 1000:,.0f}k",
            facts.price and f"${facts.price.input:g}/${facts.price.output:g}",
        ]
        if any(cells):
            rows.append([entry.name, *(str(cell or words.NONE) for cell in cells)])
    columns = ["Model", "Weights", "Follows", "Size, total/active", "Context", "In/out, a million"]
    return [Table(columns, rows, words=(0, 2))] if rows else []
