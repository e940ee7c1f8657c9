"""A first run reads months of logs. Its workers load their models while this process loads the parser."""

import os
from collections.abc import Sequence
from pathlib import Path

from fieldlift.config import default_store, load_config, named_store
from fieldlift.errors import ConfigError


def start_workers_if_due(words: Sequence[str]) -> None:
    reads_usual_folders = set(words) <= {"ingest", "--json"} and "_FIELDLIFT_COMPLETE" not in os.environ
    if reads_usual_folders and _has_no_store():
        from fieldlift.ingest import workers
        from fieldlift.signals import preload

        workers.start_early(preload)


def _has_no_store() -> bool:
    try:
        return not (named_store(None, load_config()) or Path(default_store()).exists())
    except (ConfigError, OSError):  # the command will say what is wrong
        return False
