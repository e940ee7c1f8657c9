"""Eval sets: tasks from a file, runs of a model on them, and the gate that compares two runs."""

from fieldlift.evals.gate import Comparison
from fieldlift.evals.results import Results
from fieldlift.evals.sets import task_set
from fieldlift.evals.tasks import Task
from fieldlift.evals.trial import TrialRunner

__all__ = ["Comparison", "Results", "Task", "TrialRunner", "task_set"]
