"""Accuracy and speed of the shell judge, on model-labelled calls: `python -m benchmarks.shell`.

The sample leans towards hard cases, so these are not rates in real use. Five repository owners were set aside
before any rule was written. Their rows were never read, and three versions of the rules were scored on them.
The rules were written with the working rows in view, so expect the set-aside figures on new logs; while
changing rules, run only the part `working`. Cause accuracy needs the verdict to be right too. Traits,
requests and other tools' faults have tests but no labelled data.
"""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from scipy.stats import binomtest

from benchmarks import telling
from benchmarks.shared import SHARED, need
from fieldlift.signals.shell import NAME, Verdict, clip, judge, traits

# Chosen from row counts alone, before any row was read or any rule written. Never read their rows.
SET_ASIDE = frozenset({"gruckion", "EntityProcess", "FSM1", "badlogic", "pc035860"})
LABELS = SHARED / "labels" / "shell.jsonl"
FAILED = {"check_failed", "command_error", "environment"}

Row = dict[str, Any]


def by_rules(row: Row) -> Verdict:
    return judge(row["command"], row["exit_code"], clip(row["output"]))


def by_exit_code(row: Row) -> Verdict:
    return Verdict("ok") if row["exit_code"] == 0 else Verdict("command_error", "other")


def scores(rows: Sequence[Row], label: Callable[[Row], Verdict]) -> tuple[float, float, list[str]]:
    """Five-way accuracy with its 95% interval, failed-or-not F1, and accuracy on the rows with a cause."""
    pairs = [(Verdict(row["verdict"], row["cause"]), label(row)) for row in rows]
    right = sum(true.verdict == given.verdict for true, given in pairs)
    low, high = binomtest(right, len(pairs)).proportion_ci(method="wilson")
    failed = [(true.verdict in FAILED, given.verdict in FAILED) for true, given in pairs]
    f1 = 2 * sum(map(all, failed)) / sum(map(sum, failed))
    causes = [true == given for true, given in pairs if true.cause]
    accuracy = f"{right / len(pairs):.3f} ({low:.2f} to {high:.2f})"
    return (
        right / len(pairs),
        f1,
        [accuracy, f"{f1:.3f}", f"{sum(causes) / len(causes):.3f} of {len(causes)}"],
    )


def cpu_seconds(work: Callable[[Row], object], rows: Sequence[Row], rounds: int = 20) -> float:
    start = time.process_time()
    for _ in range(rounds):
        for row in rows:
            work(row)
    return (time.process_time() - start) / rounds / len(rows)


def speed(rows: Sequence[Row]) -> str:
    """All the work on one call, against only parsing its command. The rows outnumber the parse cache."""
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    peer = cpu_seconds(lambda row: parser.parse(row["command"].encode()), rows)
    ours = cpu_seconds(lambda row: (by_rules(row), traits(row["command"])), rows)
    return (
        f"Clipping, judging and traits take {ours * 1e6:.0f} µs a call, {ours / peer:.1f} times a bare parse."
    )


def told(*, aside: bool) -> list[Row]:
    """The calls of those owners, once their scores are printed."""
    need(LABELS)
    with LABELS.open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if (row["repo"].split("/")[0] in SET_ASIDE) == aside]
    title = f"{len(rows)} {'set-aside' if aside else 'working'} calls"
    judges = {NAME: by_rules, "Exit code alone": by_exit_code}
    table = [[name, *scores(rows, label)[2]] for name, label in judges.items()]
    telling.table([title, "Five-way accuracy (95% interval)", "Failed-or-not F1", "Cause accuracy"], table)
    return rows


def set_aside():
    accuracy, f1, _ = scores(told(aside=True), by_rules)
    yield "Five-way accuracy, set aside", f"{accuracy:.3f}", "At least 0.88", accuracy >= 0.88
    yield "Failed-or-not F1, set aside", f"{f1:.3f}", "At least 0.93", f1 >= 0.93


def working():
    telling.say(speed(told(aside=False)))


if __name__ == "__main__":
    telling.run(__doc__, [set_aside, working])
