import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import generate_latest

from fieldlift.monitor import metrics, series
from fieldlift.monitor.alerts import Alert, raise_alert
from fieldlift.report import monitoring
from tests.conftest import needs
from tests.logs import BAD, GOOD, Claude, at, shell, step, talk
from tests.servers import free_port

MISSING = shell("cat b.py", 1, "cat: b.py: No such file or directory")
OFFLINE = shell("curl https://example.com", 6, "curl: (6) Could not resolve host: example.com")
FINE = shell("ls", 0, "a.py")


def calls(session, *results, day=0, **facts):
    times = (at(86_400 * day + 10 * turn) for turn in range(len(results)))
    return [step(n, session, timestamp=when) | results[n] | facts for n, when in enumerate(times)]


def scrape(scorer):
    return generate_latest(SimpleNamespace(collect=lambda: metrics.families(scorer)))


def test_each_model_gets_its_figures_over_time(run, stored):
    stored(calls("a", FINE, FINE, FINE, MISSING, OFFLINE) + talk("b", GOOD, BAD, BAD, GOOD, day=20))
    stored(Claude(start=86_400).user("List the files").bash("ls", "a.py").says("One file."))
    shown = run("monitor", "--json").json
    alpha, claude = shown["models"]
    assert (shown["step"], len(shown["times"])) == (86_400, 21)
    assert alpha["figures"] == {
        "shell_success": 0.75,
        "confirmation": 0.5,
        "corrections_per_session": 1,
        "completion_time": 140,
        "environment_failure": 0.2,
        "errors_per_session": 0,
        "latency": 35,
    }
    assert alpha["series"]["corrections_per_session"] == [0, *[None] * 19, 2]
    assert (claude["figures"]["latency"], shown["total"]["series"]["sessions"][:3]) == (1, [1, 1, 0])
    assert f"▁▁{'·' * 18}█" in run("monitor").out


def test_a_shift_in_a_step_log_is_shown_with_its_sessions(run, stored):
    rng, records = np.random.default_rng(0), []
    for n in range(300):
        model = "alpha-2" if n % 2 else "Beta_1"
        rate = 0.4 if n >= 200 and model == "Beta_1" else 0.05
        results = [MISSING if rng.random() < rate else FINE for _ in range(4)]
        records += calls(f"s{n}", *results, day=n / 100, model=model)
    stored(records)
    first, again = run("monitor", "--json").json, run("monitor", "--json").json
    (alert,) = again["alerts"]
    assert (first["new"], again["new"]) == ([alert["key"]], [])
    result = run("monitor")
    assert "The likelier cause is the model Beta_1." in result.text
    assert f"fieldlift show {alert['sessions'][0]}" in result.out
    assert max(map(len, result.out.splitlines())) <= 80


def test_an_empty_store_and_undated_sessions_are_explained(run, stored):
    assert "no sessions" in run("monitor").out
    assert run("monitor", "--json").json["models"] == []
    stored([{"session_id": "s", "model": "alpha-2"} | FINE])
    assert "1 session had no time" in run("monitor").out
    assert "1 session had no time" in run("monitor", "--json").err


def test_sessions_dated_in_the_future_are_not_passed_off_as_watched(run, stored):
    stored([*calls("a", FINE), step(1, "b", timestamp=time.time() + 86_400) | FINE])
    assert "1 session started later than this machine's clock" in run("monitor").text
    assert "1 session started later" in run("monitor", "--json").err


def test_named_logs_are_not_posted_from_a_temporary_store(run, work, monkeypatch):
    monkeypatch.delenv("FIELDLIFT_STORE", raising=False)
    log = work.file(calls("a", FINE))
    assert run("monitor", log, "--json").json["total"]["sessions"] == 1
    result = run("monitor", log, "--webhook", f"http://127.0.0.1:{free_port()}/hook")
    assert (result.code, "--store" in result.err) == (2, True)


def test_a_crowd_of_hand_overs_hides_no_shift(work):
    work.ingest(calls("a", FINE), calls("b", MISSING, population="benchmark"))
    with work.store.writing() as db:
        raise_alert(db, Alert("shift", "shift", 1, "Latency rose."))
        for n in range(30):
            raise_alert(db, Alert(str(n), "handover", time.time(), "It needs a person.", ["a"]))
    view = series.overview(work.scorer)
    titles = [section.title for section in monitoring.sections(view, str) if section.blocks]
    assert titles[:2] == ["Waiting for a person", "Shifts"]
    assert (view.total.sessions, view.total.figures["shell_success"]) == (1, 1)


def test_the_corpus_is_shown(run, shared):
    assert "Latency" in run("monitor", shared / "corpus" / "codex").out


def test_metrics_keep_populations_apart_and_leave_out_what_is_unknown(work):
    work.ingest(
        calls("old", MISSING, day=-2), calls("a", FINE, MISSING), calls("b", FINE, population="benchmark")
    )
    text = scrape(work.scorer).decode()
    assert 'fieldlift_shell_success_ratio{model="alpha-2",population="interactive"} 0.5\n' in text
    assert 'fieldlift_shell_success_ratio{model="alpha-2",population="benchmark"} 1.0\n' in text
    assert "fieldlift_confirmation_ratio{" not in text


@pytest.mark.parametrize(
    "models", [[], ['a"} 1\nevil{b="\\', "x\r\x1b[2J", "y" * 500 + "1", "y" * 500 + "2"]]
)
def test_promtool_accepts_the_metrics(models, work):
    work.ingest([line for n, model in enumerate(models) for line in talk(f"s{n}", GOOD, model=model)])
    text = scrape(work.scorer)
    checked = subprocess.run([needs("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")
    series = [line.rpartition(b" ")[0] for line in text.splitlines() if not line.startswith(b"#")]
    assert len(series) == len(set(series)) >= len(models)


def test_endless_model_names_make_few_series(work):
    work.ingest([line for n in range(40) for line in calls(f"s{n}", FINE, model=f"m{n}")])
    counts = next(metrics.families(work.scorer)).samples
    assert (len(counts), sum(sample.value for sample in counts)) == (21, 40)
