"""Runs of agents on benchmark tasks."""

from fieldlift.readers.benchmarks import atif, inspect_ai, mini_swe_agent, openhands, swe_agent, tau_bench
from fieldlift.readers.benchmarks.atif.trial import side_file_reason, trial_files

__all__ = ["READERS", "side_file_reason", "trial_files"]

READERS = tuple(each.READER for each in (atif, inspect_ai, mini_swe_agent, openhands, swe_agent, tau_bench))
