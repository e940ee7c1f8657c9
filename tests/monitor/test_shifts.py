"""Two models share 100 sessions a day, and 4% of shell calls fail, unless a test says otherwise."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.traffic import CAUSES, START, Calibration, Synthetic, fill, sessions
from fieldlift.config import Config
from fieldlift.ingest import Scorer
from fieldlift.monitor import watch
from fieldlift.monitor.alerts import recent
from fieldlift.session import VERDICTS, Mark
from fieldlift.store import Store

ENVIRONMENT = CAUSES["environment"]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def rows(rng):
    return sessions(Synthetic(0.04, 20), 100, 12, rng)


@pytest.fixture
def fail(rng):
    def change(rows, rate, calls=20, **fields):
        for row in rows:
            verdicts = rng.choice(
                ["ok", "command_error", "environment"], calls, p=[1 - rate, rate * 0.75, rate / 4]
            )
            row.update(call_marks=bytes(map(VERDICTS.index, verdicts)), **fields)

    return change


@pytest.fixture
def check(work):
    def checked(rows, *times):
        fill(work.store, rows)
        return [alert for now in (*times, None) for alert in watch.check(work.scorer, now)]

    return checked


def causes(alerts):
    return [alert.details["cause"] for alert in alerts]


def test_steady_traffic_raises_nothing(rows, check):
    assert check(rows) == []


@pytest.mark.parametrize("cause", CAUSES)
def test_doubled_failures_raise_one_alert_with_their_cause(cause, rng, check):
    rows = sessions(Synthetic(0.04, 20), 100, 6, rng, cause, 200)
    (alert,) = check(rows)
    assert alert.details["cause"] == CAUSES[cause]
    assert alert.details["after"] / alert.details["before"] == pytest.approx(2, abs=0.4)
    assert abs(alert.details["since"] - rows[600]["started"]) < 86_400 / 2
    behind = [row for row in rows if row["id"] in alert.sessions]
    assert len(behind) == 20
    assert all(any(row["call_marks"]) and (cause != "model" or row["model"] == "beta") for row in behind)


def test_real_outcomes_give_few_false_alerts_and_show_a_doubling(shared, rng, check):
    assert sum(len(check(sessions(Calibration(), 40, 30, rng))) for _ in range(4)) <= 2
    last = check(sessions(Calibration(), 100, 10, rng, "environment", 200))[-1]
    assert (last.details["cause"], last.details["since"] > START + 9 * 86_400) == (ENVIRONMENT, True)


def test_a_lasting_shift_and_what_follows_from_it_alert_once_however_often_checked(rows, fail, check):
    fail(rows[500:], 0.09)
    for row in rows[520:]:
        row.update(seconds=row["seconds"] * 2, reply_marks=bytes([Mark.CORRECTION]) + row["reply_marks"])
    (alert,) = check(rows, *(row["started"] for row in rows[450::70]))
    assert alert.time < rows[700]["started"]
    assert causes([alert]) == causes(check(rows)) == [ENVIRONMENT]


def test_processes_that_check_at_once_raise_it_once(rows, fail, work):
    fail(rows[900:], 0.1)
    fill(work.store, rows)

    def process(_):
        with Store(work.location) as store:
            return watch.check(Scorer(store, Config()))

    with ThreadPoolExecutor(3) as pool:
        raised = [alert for alerts in pool.map(process, range(3)) for alert in alerts]
    with work.store.reading() as db:
        assert len(raised) == 1
        assert recent(db) == raised
    assert process(0) == []


def test_a_shift_that_comes_back_a_week_later_alerts_again(rows, fail, check):
    fail(rows[200:400] + rows[900:1100], 0.09)
    assert [round((alert.details["since"] - START) / 86_400) for alert in check(rows)] == [2, 9]


def test_another_model_failing_later_alerts_again(rows, fail, check):
    fail([row for row in rows[300:] if row["model"] == "alpha"], 0.1)
    fail([row for row in rows[900:] if row["model"] == "beta"], 0.1)
    assert [cause["name"] for cause in causes(check(rows))] == ["alpha", "beta"]


def test_with_one_model_it_says_that_it_cannot_tell(rows, fail, check):
    fail(rows, 0.04, model="alpha", person="ana")
    fail(rows[1000:], 0.09)
    (alert,) = check(rows)
    assert alert.details["cause"] == {"kind": "model_or_environment", "name": "alpha"}
    assert "cannot tell" in alert.text


def test_a_model_and_a_prompt_that_arrive_together_are_both_named(rows, fail, check):
    fail(rows[900::2], 0.12, model="gamma", components={"prompt": "v2"})
    (alert,) = check(rows)
    assert {cause["name"] for cause in causes([alert]) + alert.details["alternatives"]} == {"gamma", "v2"}


def test_any_component_can_be_the_cause(rows, fail, check):
    fail(rows[::2], 0.04, components={"effort": "low"})
    fail(rows[900::2], 0.12)
    assert causes(check(rows)) == [{"kind": "effort", "name": "low"}]


def test_a_harmless_new_prompt_is_not_blamed_for_a_later_shift(rows, fail, check):
    fail(rows[800:], 0.04, components={"prompt": "v2"})
    fail(rows[1000:], 0.09)
    assert causes(check(rows)) == [ENVIRONMENT]


def test_ramping_up_a_model_that_was_always_worse_is_no_shift(rows, fail, check):
    fail(rows, 0.03, model="alpha", counts={})
    fail(rows[:600:10] + rows[600:900:2] + rows[900:], 0.1, model="beta")
    assert check(rows) == []


@pytest.mark.parametrize(("rate", "blamed"), [(0.04, []), (0.1, ["gamma"])])
def test_a_new_model_is_held_against_the_others(rate, blamed, rows, fail, check):
    fail(rows[600:900:4] + rows[900:], rate, model="gamma", counts={})
    assert [cause["name"] for cause in causes(check(rows))] == blamed


def test_one_persons_bad_day_is_no_shift(rows, fail, check):
    fail(rows[900:1000:3], 0.5, person="ana")
    assert check(rows) == []


def test_an_improvement_raises_nothing(rows, fail, check):
    fail(rows[800:], 0.01, seconds=10)
    assert check(rows) == []


@pytest.mark.parametrize(("population", "alerts"), [("benchmark", 0), ("headless", 0), ("interactive", 1)])
def test_populations_are_not_mixed(population, alerts, rows, fail, check):
    fail(rows[900::2], 0.3, population=population)
    assert len(check(rows)) == alerts


def test_weekends_alert_only_the_first_time_but_a_shift_that_outlasts_one_does(rng, fail, check):
    rows = sessions(Synthetic(0.04, 20, weekend=2), 100, 24, rng)
    fail(rows[2100:], 0.08)
    first, lasting = ((alert.details["since"] - START) / 86_400 for alert in check(rows))
    assert (round(first), lasting > 18.5) == (5, True)


def test_an_outage_alerts_at_once_and_its_end_does_not(rows, check):
    for row in rows[800:1000]:
        row.update(call_marks=bytes([VERDICTS.index("environment")] * 5), seconds=row["seconds"] / 20)
    (alert,) = check(rows, *(row["started"] for row in rows[790:1100:25]))
    assert (alert.details["figure"], causes([alert])) == ("environment_failure", [ENVIRONMENT])
    assert alert.time <= rows[840]["started"]


@pytest.mark.parametrize(
    ("figure", "change"),
    [
        ("latency", {"counts": {"timed_answers": 2, "answer_ms": 30_000}}),
        ("completion_time", {"seconds": 700}),
        ("errors_per_session", {"counts": {"cause:api_error/overloaded": 1}}),
        ("confirmation", {"reply_marks": bytes(4)}),
        ("corrections_per_session", {"reply_marks": bytes([Mark.CONFIRM, *[Mark.CORRECTION] * 3])}),
    ],
)
def test_every_figure_is_watched(figure, change, rows, check):
    found = check(rows[:500] + [row | change for row in rows[500:700]])
    assert [alert.details["figure"] for alert in found] == [figure]


def test_sessions_that_have_only_begun_are_not_compared_with_finished_ones(rows, work):
    now = rows[-1]["started"]
    rows = [row | {"ended": row["started"] + 1800} for row in rows]
    for second, row in enumerate(rows[-200:]):
        row.update(started=now - second, ended=now, reply_marks=bytes(2))
    fill(work.store, rows)
    assert watch.check(work.scorer, now) == []
    assert [alert.details["figure"] for alert in watch.check(work.scorer, now + 7200)] == ["confirmation"]


def test_a_shift_long_before_the_end_of_a_large_log_is_found(rng, fail, check):
    rows = sessions(Synthetic(0.04, 20), 700, 10, rng)
    fail(rows[2950:3150], 0.1)
    (alert,) = check(rows)
    assert abs(alert.details["since"] - rows[2950]["started"]) < 7200
