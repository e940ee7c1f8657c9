"""Files that are no logs themselves, but were read as part of one, as a run's reward is."""

import fnmatch
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from fieldlift.ingest.files import side_patterns
from fieldlift.ingest.reading import Outcome
from fieldlift.readers import NO_FORMAT, READERS
from fieldlift.readers.base import PART_OF


def among(outcomes: Mapping[Path, Outcome]) -> set[Path]:
    """The refused files that were read along with a log.

    It goes by names, since an archive's members are no longer on disk.
    """
    refused = defaultdict[str, dict[str, Path]](dict)  # by folder, then by name
    for path, outcome in outcomes.items():
        if outcome.refusal:
            folder, name = _place(path)
            refused[folder][name] = path
    patterns = {reader.name: reader.side_files for reader in READERS}
    sought = {
        (*_place(log.parent / pattern), outcome.format)
        for log, outcome in outcomes.items()
        if refused and outcome.sessions
        for pattern in side_patterns(log, patterns.get(outcome.format or "", ()))
    }
    return {
        path
        for folder, pattern, format in sought
        for name in fnmatch.filter(refused[folder], pattern)
        if _is_sound(path := refused[folder][name], outcomes[path], format)
    }


def _place(path: Path) -> tuple[str, str]:
    return os.path.split(os.path.abspath(path))  # noqa: PTH100


def _is_sound(path: Path, outcome: Outcome, format: str | None) -> bool:
    """Broken JSON is still named, since not every reader reports it."""
    if path.suffix != ".json" or outcome.format == format:
        return True
    return (outcome.refusal or "").startswith((NO_FORMAT, PART_OF))
