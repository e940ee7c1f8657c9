import time
from concurrent.futures import ThreadPoolExecutor

from fieldlift.board import Filters, Request
from fieldlift.server.web.pages.board.cache import BoardCache, Memo
from fieldlift.server.web.selection import Selection
from tests.logs import GOOD, START, rivals, talk

DAY = 86_400


def sessions(cached):
    return sum(entry.arm.sessions for _, entry in cached.board.entries.values())


def test_those_who_ask_together_share_one_board_until_the_data_change(work):
    work.ingest(rivals(12))
    cache = BoardCache(work.scorer)
    with ThreadPoolExecutor(6) as pool:
        (first,) = set(pool.map(cache.get, [Request()] * 6))
    assert cache.get(Request()) is first
    assert cache.get(Request(by=("harness",))) is not first
    work.ingest(talk("new", GOOD))
    assert (sessions(first), sessions(cache.get(Request()))) == (24, 25)


def test_an_age_keeps_its_board_until_it_passes_a_session(work, monkeypatch):
    work.ingest(rivals(4))
    cache = BoardCache(work.scorer)

    def after(days):
        monkeypatch.setattr(time, "time", lambda: START.timestamp() + days * DAY)
        return cache.get(Request(Selection(since="30d").filters))

    assert after(30.1) is after(30.9)
    assert [sessions(after(days)) for days in (29, 30, 30.001, 31, 31.001)] == [8, 8, 6, 6, 4]
    assert cache.get(Request(Filters(until=START.timestamp()))).board.lead is None


def test_what_was_used_longest_ago_makes_room():
    memo, made = Memo(2), []
    for key in "abacab":
        memo.get(key, lambda key=key: made.append(key) or key)
    assert made == list("abcb")
