"""What the feedback labeller learns from: labelled real turns, and the examples in `examples/`."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldlift.signals.feedback import CONTEXT_CHARS, LABELS, Turn

REAL = Path(__file__).resolve().parents[2] / "shared" / "labels" / "turns.jsonl"
EXAMPLES = Path(__file__).with_name("examples")


@dataclass(frozen=True)
class Row:
    turn: Turn
    labels: frozenset[str]
    owner: str = ""  # of the repository; empty for a written example
    language: str = ""
    unsure: bool = False


def real_rows(path: Path = REAL) -> list[Row]:
    if not path.is_file():
        sys.exit("The labelled turns are missing. Put them at ../shared/labels/turns.jsonl.")
    return [
        Row(
            Turn(row["text"], row["context"][-CONTEXT_CHARS:]),
            frozenset(row["labels"]) - {"none"},
            row["repo"].split("/")[0],
            row["lang"],
            row["unsure"],
        )
        for row in map(json.loads, path.read_bytes().splitlines())
    ]


def written_rows() -> list[Row]:
    rows = []
    for path in sorted(EXAMPLES.glob("*.txt")):
        labels: frozenset[str] = frozenset()
        for line in path.read_text("utf-8").splitlines():
            if line.startswith("[") and line.endswith("]") and " | " not in line:
                labels = frozenset(line[1:-1].split()) - {"none"}
                if not labels <= set(LABELS):
                    sys.exit(f"{path.name}: unknown label in {line}. Use {', '.join(LABELS)} or none.")
            elif line and not line.startswith("#"):
                for example in line.split(" | "):
                    context, _, text = example.replace("\\n", "\n").rpartition(" >> ")
                    rows.append(Row(Turn(text, context), labels, language=path.stem.split("-")[0]))
    return rows


def targets(rows: list[Row]) -> np.ndarray:
    return np.array([[label in row.labels for label in LABELS] for row in rows])
