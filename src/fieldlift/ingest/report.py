"""What an ingest read."""

from dataclasses import dataclass, field
from pathlib import Path

from fieldlift.ingest.reading import Outcome


@dataclass
class Report:
    outcomes: dict[Path, Outcome] = field(default_factory=dict)
    unchanged_files: int = 0
    sessions: int = 0  # in these files, new or not
    changed_sessions: int = 0
    without_model: int = 0
    people: set[str] = field(default_factory=set)  # those named by a team's subfolders
    warnings: list[str] = field(default_factory=list)

    @property
    def refs(self) -> set[int]:
        return {session for outcome in self.outcomes.values() for session in outcome.sessions}

    @property
    def skipped_files(self) -> dict[Path, str]:
        return {path: outcome.refusal for path, outcome in self.outcomes.items() if outcome.refusal}

    @property
    def files(self) -> int:
        return len(self.outcomes) - len(self.skipped_files)

    @property
    def skipped_lines(self) -> int:
        problems = (problem for outcome in self.outcomes.values() for problem in outcome.problems)
        return sum(problem.count for problem in problems if problem.skipped)
