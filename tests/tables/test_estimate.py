import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from fieldlift import InputError, estimate

COLUMNS = {"treatment": "model", "outcome": "score", "covariates": ["hard", "tier"]}
FLAGS = ["--treatment", "model", "--outcome", "score", "--covariates", "hard,tier"]


@pytest.fixture(scope="module")
def frame():
    """Hard tasks go to the model that is better by 50, so its raw mean is the lower."""
    random = np.random.default_rng(0)
    hard, tier = random.random(1500).round(2), random.choice(["free", "prö"], 1500)
    chance = 0.2 + 0.6 * hard
    is_new = random.random(1500) < chance
    score = 1200 + 50 * is_new - 400 * hard + 30 * (tier == "free") + random.normal(0, 40, 1500)
    columns = {"model": np.where(is_new, "new", "old"), "score": score.round(2), "hard": hard, "tier": tier}
    return pl.DataFrame(columns | {"chance": np.where(is_new, chance, 1 - chance)})


def workbook(frame, path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "About this file")
        sheet = book.add_worksheet("Runs")
        sheet.write(1, 1, "Runs in March")
        for number, row in enumerate([frame.columns, *frame.rows()], start=3):
            sheet.write_row(number, 1, row)


def with_thousands(frame):
    return frame.with_columns(score=pl.Series([f"${value:,.2f}" for value in frame["score"]]))


SAVED = {
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "jsonl": lambda frame, path: frame.write_ndjson(path),
    "json": lambda frame, path: frame.write_json(path),
    "parquet": lambda frame, path: frame.write_parquet(path),
    "xlsx": workbook,
    "gzip": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "utf-16": lambda frame, path: path.write_text(frame.write_csv(separator="\t"), "utf-16"),
    "windows": lambda frame, path: path.write_text(frame.write_csv(), "cp1252", newline="\r\n"),
    "thousands": lambda frame, path: with_thousands(frame).write_csv(path),
    "titles": lambda frame, path: frame.rename(lambda name: f" {name.title()} ").write_csv(path),
    "european": lambda frame, path: path.write_text(
        "Runs in März;;;;\n\n" + frame.write_csv(separator=";", decimal_comma=True) + ";;;;\n\n", "utf-8-sig"
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_a_table_gives_the_same_result(frame, home, form):
    SAVED[form](frame, home / "table")
    assert estimate(home / "table", **COLUMNS) == estimate(frame, **COLUMNS)


def test_columns_by_name_and_pandas_will_do(frame):
    columns = frame.to_dict(as_series=False)
    assert (
        estimate(columns, **COLUMNS)
        == estimate(pd.DataFrame(columns), **COLUMNS)
        == estimate(frame, **COLUMNS)
    )


@pytest.mark.parametrize("more", ["auto", "ipw", "aipw", "matching", "within", "aipw --propensity chance"])
def test_the_command_removes_the_confounding(run, frame, home, more):
    frame.write_csv(home / "t.csv")
    found = run("estimate", "t.csv", *FLAGS, "--json", "--estimator", *more.split()).json
    (pair,), (new, old) = found["pairs"], found["arms"]
    assert (pair["a"], new["name"]) == ("new", "new")
    assert pair["net"]["low"] < 50 < pair["net"]["high"]
    assert new["raw_mean"] < old["raw_mean"]
    assert new["mean"] - old["mean"] == pytest.approx(pair["net"]["estimate"])
    assert (
        "higher with new than with old" in run("estimate", "t.csv", *FLAGS, "--estimator", *more.split()).text
    )


def test_yes_and_no_ratios_and_tasks():
    table = {"m": ["a", "b"] * 40, "ok": ["yes", "no", "TRUE", "pass"] * 20, "n": [2, 1] * 40}
    assert [arm.raw_mean for arm in estimate(table, treatment="m", outcome="ok").arms] == [1, 0.5]
    assert [arm.raw_mean for arm in estimate(table, treatment="m", outcome="ok", denominator="n").arms] == [
        0.5,
        0.5,
    ]
    tasks = table | {"t": [row // 2 for row in range(80)]}
    assert estimate(tasks, treatment="m", outcome="ok", task="t").estimator == "paired"


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y %H:%M", "%b %d, %Y"])
def test_dates_as_a_spreadsheet_writes_them(frame, form):
    dated = frame.with_columns(day=pl.datetime(2026, 3, pl.int_range(pl.len()) % 28 + 1))
    written = dated.with_columns(pl.col("day").dt.strftime(form))
    assert estimate(written, **COLUMNS, time="day") == estimate(dated, **COLUMNS, time="day")
    with pytest.raises(InputError, match="day or the month"):
        estimate(frame.with_columns(day=pl.lit("01/02/2026")), **COLUMNS, time="day")


def test_a_total_and_a_stray_spelling_are_mended_and_named(frame, home):
    (home / "t").write_text(frame.write_csv().replace("new,", "NEW,", 1) + "  \nTotal,1500000,,,\n")
    found = estimate(home / "t", **COLUMNS)
    assert found.pairs == estimate(frame, **COLUMNS).pairs
    assert found.warnings[:2] == ("The last row is a total, and was left out.", "'NEW' was counted as 'new'.")


def test_missing_values_are_counted(frame):
    table = frame.to_dict(as_series=False)
    table["score"][:7], table["model"][7:10], table["hard"][20] = (
        ["", "NA", None, float("nan"), "-", "#N/A", "null"],
        [None, "", "NA"],
        None,
    )
    found = estimate(table, **COLUMNS)
    assert sorted(each.rows for each in found.left_out) == [3, 7]
    assert any("hard is missing in 1" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("model,score\n", "no rows"),
        ("model,points\na,1\nb,2", "no column 'score'. Its columns: model, points"),
        ("model,score\na,1\na,2", "only 'a'"),
        ("model,score\na,1\nb,oops", "Row 2 of the column 'score' holds 'oops'"),
        ("model,score\na,1e999\nb,1", "not a usable number"),
        ("model,score,Score \na,1,2".replace("score", "SCORE"), "2 columns"),
        ("model,score\na,1,5\nb,2,5", "more cells than the header"),
        ("model;score\na;1.234\nb;2.500", "--decimal"),
        ("PAR1 and no more", "cannot be read"),
        ("PK\x03\x04 and no more", "cannot be read"),
        ("\0\1\2", "not text"),
        ("{broken", "no line holds"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(home, text, message):
    (home / "t").write_text(text)
    with pytest.raises(InputError, match=message):
        estimate(home / "t", treatment="model", outcome="score")


@pytest.mark.parametrize(
    "change",
    [
        {"score": pl.lit(1)},
        {"hard": (pl.col("model") == "new") * 10 + pl.col("hard")},
        {"score": pl.lit(None)},
    ],
)
def test_data_that_support_nothing_give_no_confident_number(run, frame, home, change):
    frame.with_columns(**change).write_csv(home / "t.csv")
    result = run("estimate", "t.csv", *FLAGS, "--json")
    assert result.code == 2 or not any(pair["net"] for pair in result.json["pairs"])
    assert any(
        words in run("estimate", "t.csv", *FLAGS).text for words in ("never varies", "no overlap", "no value")
    )
