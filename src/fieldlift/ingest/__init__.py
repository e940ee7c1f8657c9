"""From files to the store, and from the store to up-to-date scorecards."""

from fieldlift.ingest.cleaning import clean_message, clean_output
from fieldlift.ingest.finding import usual_folders, usual_logs
from fieldlift.ingest.progress import Progress, silent
from fieldlift.ingest.report import Report
from fieldlift.ingest.run import KEEP_TEXT, ingest, keeps_text
from fieldlift.ingest.scorer import JUDGE, Labelled, Scorer

__all__ = [
    "JUDGE",
    "KEEP_TEXT",
    "Labelled",
    "Progress",
    "Report",
    "Scorer",
    "clean_message",
    "clean_output",
    "ingest",
    "keeps_text",
    "silent",
    "usual_folders",
    "usual_logs",
]
