"""Asks before a person's own logs go to a database that they may never have heard of."""

import sys

import typer

from fieldlift import locations
from fieldlift.config import config_paths
from fieldlift.errors import InputError
from fieldlift.ingest import Scorer
from fieldlift.report.document import inert


def ask_before_sharing(scorer: Scorer) -> None:
    """A cloned repository's `fieldlift.toml` can name any database. A yes is remembered for that one."""
    (settings, _), name = config_paths(), scorer.store.name
    is_named_there = settings.is_file() and locations.shown(scorer.config.store or "") == name
    if not (scorer.store.is_shared and is_named_there and sys.stdin.isatty()):
        return
    if (agreed := locations.beside(name, "agreed")).exists():
        return
    question = f"{settings} in this folder names the store {inert(name)}. Send it all your agents' logs?"
    if not typer.confirm(question, err=True):
        raise InputError("Nothing was sent. Name another store with --store, or run this in another folder.")
    agreed.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    agreed.touch()
