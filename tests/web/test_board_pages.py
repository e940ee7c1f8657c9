import csv
import html
import io
import re
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from fieldlift import store
from fieldlift.session import PERSON, Label
from tests.logs import BAD, GOOD, rivals, shell, step, talk
from tests.servers import eventually
from tests.web.browsing import HOSTILE

PAGE = {"Accept": "text/html"}
TYPO = shell("pyhton x", 127, "bash: pyhton: command not found")


def text_of(server, path, status=200):
    answer = server.get(path, PAGE)
    assert answer.status == status, answer.body
    return answer.body.decode()


def links_in(page, start):
    found = re.findall(rf'<a [^>]*href="({start}[^"]*)">([^<]*)</a>', page)
    return [tuple(map(html.unescape, link)) for link in found]


@pytest.fixture
def team(stored, serve, home):
    """Two models by choice and in an experiment, and a third in another project."""
    (home / "fieldlift.toml").write_text('[models.alpha-2]\npredecessor = "beta-1"\n')
    draw = {"experiment": "e1", "probabilities": {"alpha-2": 0.5, "beta-1": 0.5}}
    failed = step(9, "alpha-2-0", **TYPO)
    stored([*rivals(24), failed, *rivals(4, assignment=draw, source="drawn")])
    stored(talk("elsewhere", BAD, project="blog") + talk("other", GOOD, model="gamma", project="blog"))
    return serve()


def test_each_number_in_a_table_leads_to_evidence_that_shows_it(team):
    pages = [text_of(team, f"{path}?project=shop") for path in ("/", "/models/alpha-2", "/compare")]
    for page in pages:
        for section in re.findall("<section.*?</section>", page, re.DOTALL):
            if "To see a gap of" not in section:  # a plan, which no session made
                assert not re.findall(r"<td>([^<]*\d[^<]*)</td>", section)
    links = {link for page in pages for link in links_in(page, "/evidence") if re.match(r"[-+$]?\d", link[1])}
    assert len(links) > 100
    assert {"experiment:e1"} == {
        g for path, _ in links for g in parse_qs(urlsplit(path).query).get("group", [])
    }
    shown = {path: html.unescape(text_of(team, path)) for path in {path for path, _ in links}}
    for path, number in links:
        assert "project=shop" in path
        if "measure=net" not in path or "." in number:  # else it is a rank
            summary = shown[path].partition('<section id="sessions"')[0].partition("<h1>")[2]
            figure = re.escape(number.split()[0])
            assert re.search(rf"[ >]{figure}[ <,.]", summary), (path, number)


def test_the_api_gives_what_the_commands_print(team, api, run):
    for path, arguments in {
        "/api/board?project=shop": ["board", "--project", "shop"],
        "/api/compare?a=alpha-2": ["compare", "alpha-2"],
        "/api/evidence?measure=on_course&model=beta-1&page=2": [
            "evidence",
            "on_course",
            "--model",
            "beta-1",
            "--page",
            "2",
        ],
    }.items():
        assert api(team, path) == run(*arguments, "--json").json | {"unscored": 0}
    model = api(team, "/api/models/Alpha-2", "/api/models/{name}")
    assert model["predecessor"]["generation"]["from"] == "beta-1"
    assert [(each["cause"], each["count"]) for each in model["failures"]] == [("not_found", 1)]
    assert len(model["trends"]["on_course"]) == 4
    assert team.get("/api/board.csv").body.decode() == run("board", "--csv").out
    assert team.get("/api/models/zeta").status == 404
    assert "Give a day such as" in team.get("/api/board?since=soon").json["error"]["message"]


def test_filters_live_in_the_address_and_lead_to_a_turn(team, visit):
    page = visit(team)
    page.goto("/")
    assert "gamma" in page.inner_text("main")
    page.get_by_label("Project").select_option("shop")
    page.get_by_label("From").fill("2026-03-02")
    page.keyboard.press("Enter")
    page.wait_for_url("/?project=shop&since=2026-03-02")
    assert page.inner_text("h1") == "alpha-2 did best of the 2 models compared."
    assert "gamma" not in page.inner_text("main")

    page.get_by_role("link", name="alpha-2", exact=False).first.click()
    assert "From beta-1 to alpha-2" in page.inner_text("main")
    assert "pyhton x → bash: pyhton: command not found" in page.inner_text("main")
    page.locator("a[href*='measure=on_course&model=beta-1']").first.click()
    page.get_by_role("link", name="Next").click()
    assert "Sessions 21 to 24 of 24" in page.inner_text("#sessions h2")
    assert page.inner_text(".trail .tag") == "since 2026-03-02 · project shop"
    target = page.get_by_role("link", name=BAD).first.get_attribute("href")
    id, key = re.fullmatch(r"/sessions/(.+)\?at=(\w+)#e-\2", target).groups()
    assert {event["key"]: event.get("text") for event in team.session(id)["events"]}[key] == BAD

    page.goto("/?since=soon&project=shop")
    assert "Give a day such as" in page.inner_text("main")
    assert page.get_by_label("Project").input_value() == "shop"


def test_a_new_label_shows_on_the_next_load_or_the_page_says_why_not(work, serve):
    work.ingest(talk("s1", BAD, BAD))
    server = serve("--store", work.location)

    def read():
        answer = server.get("/api/evidence?measure=on_course").json
        return answer["value"], answer["unscored"]

    def relabel(key):
        with work.store.writing() as db:
            store.opinions.save(db, {key: Label(PERSON)})

    first, second = server.get("/api/evidence?measure=on_course").json["sessions"][0]["turns"]
    assert read() == (0, 0)
    relabel(first["key"])
    assert read() == (0.5, 0)
    assert "Scoring is behind" not in text_of(server, "/evidence")
    relabel(second["key"])
    with work.store.writing():
        assert "Scoring is behind" in text_of(server, "/evidence")
    assert eventually(lambda: read() == (1, 0))


def test_hostile_text_stays_text_and_every_page_fits_a_phone(stored, serve, visit):
    name, facts = f"{HOSTILE} & ?#", {"project": HOSTILE, "user_id": HOSTILE, "category": HOSTILE}
    records = rivals(12, better=name, components={HOSTILE: HOSTILE}, **facts)
    records += talk(HOSTILE, f"{BAD} {HOSTILE}", model=name, **facts)
    stored(
        [*records, step(5, HOSTILE, model=name, **shell(HOSTILE, 127, f"bash: {HOSTILE}: command not found"))]
    )
    server = serve()
    shown = server.get("/api/board").json["models"][0]["name"]
    assert "textarea>" in shown
    page, model = visit(server, viewport={"width": 390, "height": 800}), quote(shown, safe="")
    for path in (
        f"/?project={quote(HOSTILE)}",
        f"/?by={quote(HOSTILE)}",
        f"/models/{model}",
        f"/compare?a={model}&b=beta-1",
        f"/evidence?measure=bash&model={model}",
        f"/evidence?measure=on_course&model={model}&versus=beta-1&category={quote(HOSTILE)}",
    ):
        assert page.goto(path).status == 200
        assert "textarea>" in page.inner_text("main")
        assert page.locator("main script, [onerror]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    rows = csv.reader(io.StringIO(server.get(f"/api/board.csv?by={quote(HOSTILE)}").body.decode("utf-8-sig")))
    assert list(rows)[1][:2] == [f"'{HOSTILE}"] * 2


def test_an_empty_store_offers_the_demo_which_the_app_then_shows(serve, run, home):
    empty = serve()
    assert "fieldlift demo --store demo.db" in text_of(empty, "/")
    assert "A comparison needs two models" in text_of(empty, "/compare")
    assert "No session here adds anything" in text_of(empty, "/evidence")
    assert "fieldlift serve --store demo.db" in run("demo", "--sessions", 20, "--store", "demo.db").text
    page = text_of(serve("--store", home / "demo.db"), "/")
    for part in ("SIMULATED DATA", "No clear winner", "What to do next", "fieldlift experiment create"):
        assert part in page
