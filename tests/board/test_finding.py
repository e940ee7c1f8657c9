import pytest

from fieldlift import store
from fieldlift.board import Filters, finding, indexing
from fieldlift.board.cards import Cards
from fieldlift.board.finding import Query
from fieldlift.config import Aliases, Config
from fieldlift.errors import InputError
from fieldlift.opinions import review
from tests.conftest import on_both
from tests.logs import BAD, GOOD, PLAIN, START, Claude, shell, step, talk

DAY = 86_400
DRAW = {"experiment": "e1", "probabilities": {"alpha-2": 0.5, "beta-1": 0.5}}


def ids(work, query=None, **asked):
    indexing.catch_up(work.store)
    return [row.card.id for row in finding.every(work.scorer, query or Query(**asked))]


def index_rows(work):
    with work.store.reading() as db:
        tables = ("listings", "postings", "facets")
        return {name: sorted(map(repr, db.exec_driver_sql(f"SELECT * FROM {name}"))) for name in tables}


def team():
    models = ("alpha-2", "openrouter/Alpha-2", "beta-1", "old-name", "gpt-oss-120b")
    records = [{"session_id": "timeless", "user_input": "No clock here", "model": "beta-1"}]
    for n in range(40):
        facts = {"model": models[n % 5], "user_id": f"u{n % 3}", "project": f"acme/{'ab'[n % 2]}"}
        facts |= {"assignment": DRAW} if n % 10 == 2 else {"population": "headless"} if n % 7 == 0 else {}
        records += talk(f"s{n}", (BAD, GOOD, PLAIN, PLAIN)[n % 4], day=n // 4, **facts)
        records += [step(999_999, f"s{n}", **shell("gti", 127, "gti: not found")) | facts] * (n == 9)
    return records


@pytest.mark.parametrize(
    "query",
    [
        Query(),
        Query(models=("alpha-2",)),
        Query(models=("old-name", "gpt-oss-120b"), has=("correction",)),
        Query(has=("failed_command",)),
        Query(experiments=("e1",)),
        Query(Filters(people=("u2",), projects=("b",))),
        Query(Filters(people=("u0", "u2"), projects=("a",)), models=("beta-1", "alpha-2")),
        Query(Filters(projects=("a",)), models=("beta-1",), experiments=("e1",)),
        Query(Filters(open_weights=True, population="interactive")),
        Query(Filters(harnesses=("step-log",), categories=("coding",))),
        Query(Filters(since=START.timestamp() + 2 * DAY, until=START.timestamp() + 5 * DAY)),
        Query(Filters(until=START.timestamp() + DAY)),
    ],
)
def test_the_index_finds_what_the_boards_own_filters_do(workspaces, query):
    work = workspaces(Config(aliases=Aliases(models={"old-name": "beta-1"}, people={"u2": "u1"})))
    work.ingest(team())
    indexing.catch_up(work.store)
    expected = list(finding.filtered(Cards.read(work.scorer), query, work.scorer.config).whole(work.scorer))
    found, after = [], ""
    while after is not None:
        page = finding.page(work.scorer, query, after, size=3)
        found, after = found + [row.card for row in page.rows], page.next
    assert expected
    assert sorted(found, key=lambda card: card.id) == sorted(expected, key=lambda card: card.id)
    assert found == sorted(found, key=lambda card: -(card.started or 0))
    offered = finding.choices(work.scorer)
    assert (offered["model"], offered["person"]) == (["alpha-2", "beta-1", "gpt-oss-120b"], ["u0", "u1"])


def test_filters_that_never_meet_cost_the_same_in_a_larger_store(workspaces):
    def instructions(size):
        work, counted = workspaces(), []
        work.ingest(*(talk(f"s{n}", model=f"alpha-{n % 2}", user_id=f"u{n % 2}") for n in range(size)))
        indexing.catch_up(work.store)
        with work.store.reading() as db:
            db.connection.set_progress_handler(lambda: counted.append(1), 1)
        assert not finding.page(work.scorer, Query(Filters(people=("u1",)), models=("alpha-0",))).rows
        return len(counted)

    assert 0 < instructions(100) < 1.1 * instructions(10)


@on_both
def test_a_search_takes_typed_words_in_any_script_and_ids(work):
    work.ingest(
        talk("3f2a9c1e-77", "Die Größe stimmt nicht", opener="Fix the flaky_test in CI"),
        talk("team/9", "请修复解析器", day=1, opener="A flaky lamp"),
        talk("flaky", day=2, opener="Hello"),
    )
    assert ids(work, text="FLAKY") == ["flaky", "team/9", "3f2a9c1e-77"]
    assert (
        ids(work, text="test, flaky") == ids(work, text="GRÖSSE") == ids(work, text="3f2") == ["3f2a9c1e-77"]
    )
    assert ids(work, text="解析") == ids(work, text="team/") == ["team/9"]
    assert ids(work, text="handler") == ids(work, text="%") == ids(work, text="\0'\ud800") == []
    assert ids(work, text="3f2", has=("failed_command",)) == []


@on_both
def test_a_page_keeps_its_place_while_sessions_arrive(work):
    work.ingest(*(talk(f"s{day}", day=day) for day in range(4)))
    assert finding.page(work.scorer, Query()) == finding.Page([], None, behind=4)
    indexing.catch_up(work.store)
    first = finding.page(work.scorer, Query(), size=2)
    work.ingest(talk("newer", day=9))
    indexing.catch_up(work.store)
    rest = finding.page(work.scorer, Query(), first.next, size=2)
    assert [row.card.id for row in first.rows + rest.rows] == ["s3", "s2", "s1", "s0"]
    assert (rest.next, rest.behind) == (None, 0)


@on_both
def test_an_index_kept_up_to_date_equals_a_fresh_one(workspaces):
    parent = Claude("c1").user("Rename the walrus").says("Done.").user(BAD).says("Redone.")
    child = Claude("c1", "claude-haiku-4-5", 2, agentId="a1", isSidechain=True).user("Scout").says("Seen.")
    logs = [child, talk("s1", GOOD, day=3), parent, talk("s1", GOOD, "Add a narwhal", day=3)]
    grown, fresh = workspaces(), workspaces()
    for log in logs:
        grown.ingest(log)
        indexing.catch_up(grown.store)
    fresh.ingest(*logs)
    assert ids(fresh, text="narwhal") == ["s1"]
    assert index_rows(grown) == index_rows(fresh)


def test_a_fixed_label_changes_what_a_session_has(work):
    work.ingest(talk("s1", BAD))
    assert ids(work, has=("correction",)) == ["s1"]
    item = work.scorer.one("s1")
    review.fix(work.scorer, item, next(k for k, v in item.labels.items() if "correction" in v.tags), ["none"])
    work.scorer.refresh()
    assert ids(work, has=("correction",)) == []


def test_forgetting_clears_the_index(workspaces):
    work, other = workspaces(), workspaces()
    work.ingest(talk("kept"), talk("gone", opener="Feed the walrus", user_id="narwhal"))
    other.ingest(talk("kept"))
    assert (ids(work, text="walrus"), ids(other)) == (["gone"], ["kept"])
    store.forget(work.store, ["gone"])
    assert index_rows(work) == index_rows(other)
    assert not any(word in work.stored_bytes() for word in (b"walrus", b"narwhal"))


def test_a_session_forgotten_while_it_is_being_indexed_stays_out(work, monkeypatch):
    work.ingest(talk("gone", opener="Feed the walrus"))
    words = indexing.words
    monkeypatch.setattr(indexing, "words", lambda text: store.forget(work.store, ["gone"]) or words(text))
    indexing.catch_up(work.store)
    assert not any(index_rows(work).values())


@pytest.mark.parametrize("after", ["x", "1_99999999999999999999", "1_9999999999999999999"])
def test_a_made_up_place_is_refused(work, after):
    with pytest.raises(InputError, match="Leave it out"):
        finding.page(work.scorer, Query(), after)


def test_the_command_searches_and_filters(run, stored):
    stored(team() + talk("w", BAD, opener="Feed the walrus") + talk("v", GOOD, opener="Wash the walrus"))

    def listed(*options):
        return sorted(row["id"] for row in run("sessions", "--json", *options).json)

    assert listed("--search", "walrus") == ["v", "w"]
    assert listed("--search", "walrus", "--has", "correction", "--model", "ALPHA-2") == ["w"]
    assert listed("--experiment", "e1") == ["s12", "s2", "s22", "s32"]
    assert "The store has: alpha-2, beta-1" in run("sessions", "--model", "gamma").text
    assert "Give one or more of correction" in run("sessions", "--has", "fun").text
