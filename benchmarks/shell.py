"""Accuracy and speed of the shell judge on model-labelled calls: `python -m benchmarks.shell`."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

from fieldlift.signals.shell import NAME, Verdict, clip, judge, traits

# Chosen from row counts alone, before any row was read or any rule written. Never read their rows.
SET_ASIDE = frozenset({"gruckion", "EntityProcess", "FSM1", "badlogic", "pc035860"})
LABELS = Path(__file__).resolve().parents[2] / "shared" / "labels" / "shell.jsonl"
FAILED = {"check_failed", "command_error", "environment"}

Row = dict[str, Any]


def by_rules(row: Row) -> Verdict:
    return judge(row["command"], row["exit_code"], clip(row["output"]))


def by_exit_code(row: Row) -> Verdict:
    return Verdict("ok") if row["exit_code"] == 0 else Verdict("command_error", "other")


def scores(rows: Sequence[Row], label: Callable[[Row], Verdict]) -> str:
    """Five-way accuracy with its 95% interval, failed-or-not F1, and accuracy on the rows with a cause."""
    pairs = [(Verdict(row["verdict"], row["cause"]), label(row)) for row in rows]
    right = sum(true.verdict == given.verdict for true, given in pairs)
    low, high = binomtest(right, len(pairs)).proportion_ci(method="wilson")
    failed = [(true.verdict in FAILED, given.verdict in FAILED) for true, given in pairs]
    f1 = 2 * sum(map(all, failed)) / sum(map(sum, failed))
    causes = [true == given for true, given in pairs if true.cause]
    accuracy = f"{right / len(pairs):.3f} ({low:.2f} to {high:.2f})"
    return f"{accuracy:<24}{f1:<11.3f}{sum(causes) / len(causes):.3f} of {len(causes)}"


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
    return f"Clip, verdict and traits: {ours * 1e6:.0f} µs a call, {ours / peer:.1f} times a bare parse"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--working", action="store_true", help="leave the set-aside owners unscored")
    working_only = parser.parse_args().working
    if not LABELS.is_file():
        sys.exit("The labelled calls are missing. Put them at ../shared/labels/shell.jsonl.")
    with LABELS.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    parts: dict[str, list[Row]] = {"set aside": [], "working": []}
    for row in rows:
        parts["set aside" if row["repo"].split("/")[0] in SET_ASIDE else "working"].append(row)
    if working_only:
        del parts["set aside"]
    print(f"{'owners':<11}{'calls':<7}{'judge':<11}{'five-way accuracy':<24}{'failed F1':<11}cause accuracy")
    for part, members in parts.items():
        for name, label in ((NAME, by_rules), ("exit code", by_exit_code)):
            print(f"{part:<11}{len(members):<7}{name:<11}{scores(members, label)}")
    print(speed(parts["working"]))


if __name__ == "__main__":
    main()
