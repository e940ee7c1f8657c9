"""From the store to a leaderboard."""

from fieldlift.board.build import boards
from fieldlift.board.measures import SIGNALS
from fieldlift.board.records import Board, Entry, Standing
from fieldlift.board.request import Filters, Request

__all__ = ["SIGNALS", "Board", "Entry", "Filters", "Request", "Standing", "boards"]
