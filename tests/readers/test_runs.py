import csv
import json
import shutil
import struct
import zipfile
import zlib
from pathlib import Path

import pytest
import zstandard
from msgspec.structs import replace

from fieldlift.readers.benchmarks import side_file_reason
from fieldlift.session import Interrupt, Notice, Prompt, Usage
from fieldlift.store import append

SAMPLES = Path(__file__).parent / "samples"
FORMATS = (
    "atif",
    "inspect",
    "langfuse",
    "mini_swe_agent",
    "openai_chat",
    "openhands",
    "otel",
    "swe_agent",
    "tau_bench",
)


def sample(name):
    return json.loads((SAMPLES / name).read_text())


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def outcomes(session):
    """Each call's command or name, with its result."""
    results = {key: (result.status, result.exit_code) for key, result in session.results.items()}
    return [(call.command or call.name, *results.get(key, ())) for key, call in session.calls.items()]


def prompts(session):
    return [(event.kind, event.text) for event in session.events if isinstance(event, Prompt)]


def tokens(card):
    return card.input_tokens, card.output_tokens, card.cache_read_tokens


def test_a_harbor_trial_counts_once_with_its_reward_and_continuation(work):
    card = work.card(SAMPLES / "atif/harbor-trial")
    assert (card.task, card.verified, card.population, card.models) == (
        "count-invoices",
        True,
        "benchmark",
        ["alpha-2"],
    )
    assert (tokens(card), card.cost) == ((900, 50, 600), 0.02)
    assert outcomes(work.session()) == [
        ("grep -c open invoice.csv", "failed", 2),
        ("grep -c open invoices.csv", "ok", 0),
    ]


def test_harbor_trials_that_crashed_or_did_the_same_all_count(work):
    for name, reward in ("a", "1.0"), ("b", 0.5), ("crashed", 0), ("unverified", None):
        trial = shutil.copytree(SAMPLES / "atif/harbor-trial", work.folder / "job" / name)
        verdict = None if reward is None else {"rewards": {"reward": reward}}
        save(
            trial / "result.json",
            sample("atif/harbor-trial/result.json") | {"trial_name": name, "verifier_result": verdict},
        )
        shutil.rmtree(trial / "verifier")
    shutil.rmtree(work.folder / "job/crashed/agent")
    work.ingest(work.folder / "job")
    found = [(card.tool_calls, card.verified) for card in work.cards().values()]
    assert sorted(found, key=str) == [(0, False), (2, False), (2, None), (2, True)]


def test_a_total_that_comes_later_replaces_the_requests_that_were_read(work):
    run = sample("atif/harbor-trial/agent/trajectory.json")
    del run["steps"][1]["metrics"]["cost_usd"]
    work.ingest(save(work.folder / "run.json", run))
    card = work.card(save(work.folder / "run.json", run | {"final_metrics": {"total_cost_usd": 0.5}}))
    assert (tokens(card), card.cost) == ((700, 30, 0), 0.5)


def test_a_total_that_an_earlier_release_stored_as_a_request_is_replaced(workspaces, home):
    run = sample("atif/harbor-trial/agent/trajectory.json")
    run["agent"]["model_name"], run["steps"][1]["metrics"] = "claude-sonnet-4-5", None
    fresh, upgraded = workspaces(), workspaces()
    for number in range(12):  # a tie between two copies falls either way
        own = {"session_id": f"run-{number}", "final_metrics": {"total_prompt_tokens": 10**6}}
        save(home / "runs" / f"{number}.json", run | own)
    fresh.ingest(home / "runs")
    with upgraded.store.writing() as db:
        for id in fresh.cards():
            (total,) = fresh.scorer.one(id).session.each(Usage)
            append(db, [(id, replace(total, is_total=False, seq=5))])
    upgraded.ingest(home / "runs")
    assert len(fresh.cards()) == 12
    assert upgraded.cards() == fresh.cards()


def test_a_total_is_not_priced_as_one_long_request(workspaces, home):
    run = sample("atif/harbor-trial/agent/trajectory.json")
    run["agent"]["model_name"], run["steps"][1]["metrics"] = "claude-sonnet-4-5", None
    small, large = (
        workspaces().card(save(home / "run.json", run | {"final_metrics": {"total_prompt_tokens": count}}))
        for count in (10**5, 10**6)
    )
    assert large.cost == pytest.approx(10 * small.cost)


def test_a_trials_side_files_are_told_from_its_logs():
    names = ["agent/sessions/a.jsonl", "verifier/reward.txt", "agent/trajectory.cont-1.json", "result.json"]
    reasons = [side_file_reason(SAMPLES / "atif/harbor-trial" / name) for name in names]
    assert reasons == [
        *["part of a Harbor trial, which is read from its agent/trajectory.json"] * 2,
        None,
        None,
    ]
    assert side_file_reason(SAMPLES / "agent/a.jsonl") is None


def test_terminus_keystrokes_are_commands_and_a_subagent_joins_its_parent(work):
    card = work.card(SAMPLES / "atif/terminus.json")
    assert (card.model, card.models, card.output_tokens) == ("beta-1", ["beta-1", "beta-mini"], 5)
    assert outcomes(work.session()) == [("mkdir out",), ("ls", "unknown", None)]


def test_swe_agent_tools_are_no_shell_and_submitted_is_not_solved(work):
    card = work.card(SAMPLES / "swe_agent/run")
    assert (card.task, card.model, card.verified, card.cost) == ("acme__ledger-7", "alpha-2", False, 0.04)
    assert (card.tool_calls, card.shell_calls) == (3, 1)
    assert prompts(work.session()) == [("typed", "Totals are off by one.")]


def test_a_persons_mini_swe_agent_session(work):
    card, session = work.card(SAMPLES / "mini_swe_agent/session.traj.json"), work.session()
    assert (card.population, len(card.reply_marks), card.cost) == ("interactive", 2, pytest.approx(0.03))
    assert outcomes(session) == [
        ("rm -rf src", "refused", None),
        ("rm -r build", "failed", 1),
        ("delete", "blocked", None),
    ]
    assert prompts(session)[1:] == [("refusal", "No, build, not src"), ("typed", "it is called dist")]
    assert sum(isinstance(event, Interrupt) for event in session.events) == 1
    assert card.counts["cause:tool_fault/made_up"] == 1


def test_the_oldest_mini_swe_agent_files(work):
    session = work.session(SAMPLES / "mini_swe_agent/oldest.traj.json")
    assert prompts(session) == [("typed", "Fix the totals.")]
    assert outcomes(session)[:2] == [("sleep 99", "failed", None), ("cat sum.py", "ok", 0)]
    assert (len(session.calls), len(session.results)) == (3, 2)


def test_the_real_mini_swe_agent_read_after_every_step(work):
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.test_models import DeterministicModel, make_output

    class Watched(DefaultAgent):
        def save(self, *args):
            work.ingest(save(work.folder / "run.traj.json", self.serialize()))

    commands = ["exit 3", "echo hello", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
    model = DeterministicModel(outputs=[make_output("Next.", [{"command": each}], 0.5) for each in commands])
    Watched(model, LocalEnvironment(), system_template="Work.", instance_template="{{task}}").run("Say hello")
    assert outcomes(work.session()) == [("exit 3", "failed", 3), ("echo hello", "ok", 0), (commands[2],)]
    assert work.card().cost == 1.5


def test_openhands_credits_a_late_exit_to_its_command_and_counts_usage_once(work):
    card = work.card(SAMPLES / "openhands/events.json")
    assert (card.population, card.human_turns, tokens(card)) == ("interactive", 2, (200, 40, 800))
    assert outcomes(work.session()) == [("make test", "failed", 2), ("execute_bash", "ok", None)]


def test_openhands_events_in_files_of_their_own_are_the_same_session(work):
    for event in sample("openhands/events.json"):
        save(work.folder / "live/events" / f"{event['id']}.json", event)
    assert work.card(work.folder / "live").tool_calls == 2
    assert work.card(SAMPLES / "openhands/events.json").tool_calls == 2


def test_an_openhands_evaluation(work):
    card = work.card(SAMPLES / "openhands/output.jsonl")
    assert (card.population, card.task, card.verified, card.cost) == (
        "benchmark",
        "acme__ledger-7",
        True,
        0.03,
    )
    assert (prompts(work.session()), tokens(card)) == ([("typed", "Run the tests.")], (200, 40, 800))


def test_an_openhands_sdk_conversation(work):
    card = work.card(SAMPLES / "openhands/conversation")
    assert (card.model, card.folder, tokens(card), card.cost) == (
        "beta-1",
        "/srv/ledger",
        (600, 40, 300),
        0.02,
    )
    assert outcomes(work.session()) == [("rm -r logs", "refused", None), ("rm logs/2025-*", "ok", 0)]
    assert prompts(work.session())[1] == ("refusal", "Only the old ones")


def test_the_events_of_an_openhands_conversation_are_not_looked_at_again(work):
    """Each look would take the state of every other event, which is slow in a long conversation."""
    work.ingest(SAMPLES / "openhands/conversation")
    outcomes = work.ingest(SAMPLES / "openhands/conversation/events").outcomes.values()
    assert [(outcome.try_again, outcome.side_files) for outcome in outcomes] == [(False, "")] * 5
    assert all("read from its base_state.json" in outcome.refusal for outcome in outcomes)


def eval_file(path, log, zstd=False, header="header.json"):
    entries = {header: {"eval": log["eval"]}}
    entries |= {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in log["samples"]}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if zstd else zipfile.ZIP_DEFLATED) as archive:
        for name, value in entries.items():
            data = json.dumps(value).encode()
            archive.writestr(name, zstandard.compress(data) if zstd else data)
            if zstd:  # which `zipfile` cannot write, so its directory is told so afterwards
                entry = archive.getinfo(name)
                entry.compress_type, entry.file_size, entry.CRC = 93, len(data), zlib.crc32(data)
    return path


def test_inspect_epochs_are_sessions_and_a_graders_tokens_are_left_out(work):
    work.ingest(SAMPLES / "inspect/arithmetic.json")
    cards = sorted(work.cards().values(), key=lambda card: card.verified)
    assert [(card.task, card.verified, tokens(card)) for card in cards] == [
        ("arithmetic-sum", passed, (60, 12, 160)) for passed in (False, True)
    ]
    session = work.scorer.one(cards[0].id).session
    assert prompts(session) == [("typed", "What is 2 + 2?")]
    assert outcomes(session) == [("expr 2 + 2", "unknown", None), ("abacus", "blocked", None)]


@pytest.mark.parametrize("order", [1, -1], ids=["old first", "new first"])
def test_an_inspect_sample_that_was_scored_again_has_its_newer_score(work, order):
    log = sample("inspect/arithmetic.json")
    first = log["samples"][0]
    for grade, day in [("C", "2026-04-01"), ("I", "2026-04-02")][::order]:
        events = [*first["events"], {"event": "score", "timestamp": f"{day}T09:00:00Z"}]
        scored = first | {"scores": {"match": {"value": grade}}, "events": events}
        work.ingest(save(work.folder / "a.json", log | {"samples": [scored | {"id": n} for n in range(12)]}))
    assert [card.verified for card in work.cards().values()] == [False] * 12


@pytest.mark.parametrize("options", [{}, {"zstd": True}, {"header": "_journal/start.json"}])
def test_an_eval_file_is_the_same_as_its_json(workspaces, options):
    zipped, plain = workspaces(), workspaces()
    zipped.ingest(eval_file(zipped.folder / "a.eval", sample("inspect/arithmetic.json"), **options))
    plain.ingest(SAMPLES / "inspect/arithmetic.json")
    assert len(zipped.cards()) == 2
    assert zipped.cards() == plain.cards()


@pytest.mark.parametrize(
    ("damage", "reason", "sessions"),
    [
        (lambda data: data[:-30], "cut off or damaged", 0),
        (lambda data: with_size(data, 2**32 - 2), "expands to more than", 0),
        (lambda data: with_size(data, 10), "an entry of the ZIP is damaged", 1),
    ],
)
def test_a_damaged_eval_file_says_why(run, home, damage, reason, sessions):
    path = eval_file(home / "a.eval", sample("inspect/arithmetic.json"), zstd=True)
    path.write_bytes(damage(path.read_bytes()))
    assert reason in run("ingest", path).text
    assert len(run("sessions", "--json").json) == sessions


def with_size(data, size):
    """The ZIP with another size stated for its last entry."""
    place = data.rfind(b"PK\x01\x02") + 24
    return data[:place] + struct.pack("<I", size) + data[place + 4 :]


def test_tau_bench_pairs_repeated_ids_and_takes_no_thanks_for_a_reply(work):
    work.ingest(SAMPLES / "tau_bench/results")
    cards = sorted(work.cards().values(), key=lambda card: (card.task, card.verified))
    assert [(card.task, card.model, card.verified, card.reply_marks) for card in cards] == [
        ("airline-0", "alpha-2", False, b""),
        ("airline-0", "alpha-2", True, b""),
        ("airline-1", "alpha-2", False, b""),
    ]
    session, crashed = (work.scorer.one(card.id).session for card in cards[1:])
    assert [status for _, status, _ in outcomes(session)] == ["failed", "ok"]
    assert isinstance(crashed.events[0], Notice)


def tau_bench_run(folder):
    return save(folder / "alpha-2-airline.json", sample("tau_bench/results/alpha-2-airline.json"))


def early_swe_agent_run(folder):
    run = sample("swe_agent/run/acme__ledger-7/acme__ledger-7.traj") | {"replay_config": None}
    run["history"] = [{"role": "user", "content": "Totals are off by one.", "agent": "primary"}]
    return save(folder / "alpha-2__ledger__default__t-0.00__p-0.95/acme__ledger-7.traj", run)


@pytest.mark.parametrize("saved", [tau_bench_run, early_swe_agent_run])
@pytest.mark.parametrize("order", [1, -1], ids=["original first", "copy first"])
def test_a_copy_whose_path_names_no_model_gives_way_to_the_original(workspaces, home, saved, order):
    original, alone, both = saved(home), workspaces(), workspaces()
    alone.ingest(original)
    for path in [original, shutil.copyfile(original, home / "copy.json")][::order]:
        report = both.ingest(path, model="beta-1")
        assert report.sessions == len(alone.cards())
    assert {card.model for card in both.cards().values()} == {"alpha-2"}
    assert both.cards() == alone.cards()


def test_another_models_crashed_trial_of_the_same_task_still_counts(work, home):
    first, _, crashed = sample("tau_bench/results/alpha-2-airline.json")
    work.ingest(tau_bench_run(home))
    work.ingest(save(home / "other.json", [first | {"traj": first["traj"][:4]}, crashed]), model="beta-1")
    assert sorted(card.model for card in work.cards().values()) == ["alpha-2"] * 3 + ["beta-1"] * 2


@pytest.mark.parametrize("format", ["tau-bench", "inspect"])
def test_two_models_are_compared_task_by_task(run, home, format):
    trial, log = sample("tau_bench/results/alpha-2-airline.json")[0], sample("inspect/arithmetic.json")
    for model, solved in ("alpha-2", 30), ("beta-1", 18):
        if format == "tau-bench":
            trials = [trial | {"task_id": task, "reward": float(task < solved)} for task in range(40)]
            save(home / "runs" / f"tool-calling-{model}-0.0_range_0--1_user-gamma-llm_0302.json", trials)
        else:
            samples = [log["samples"][task >= solved] | {"id": task} for task in range(40)]
            save(
                home / "runs" / f"{model}.json", {"eval": log["eval"] | {"model": model}, "samples": samples}
            )
    board = run("board", home / "runs", "--json").json
    assert board["estimator"] == "paired"
    assert {model["name"]: model["rates"]["verified"] for model in board["models"]} == {
        "alpha-2": 0.75,
        "beta-1": 0.45,
    }
    (pair,) = board["pairs"]
    assert (pair["grade"], pair["winner"]) == ("randomised", "alpha-2")
    assert abs(pair["net"]["estimate"]) == pytest.approx(0.3)


def test_counts_match_an_independent_script(shared, workspaces):
    with (shared / "corpus/FACTS.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith(FORMATS)]
    assert len(rows) == 5
    for row in rows:
        work = workspaces()
        work.ingest(shared / "corpus" / row["file"])
        cards = work.cards().values()
        sessions = [work.scorer.one(card.id).session for card in cards]
        shell = [s.results.get(key) for s in sessions for key, call in s.calls.items() if call.command]
        found = {
            name: sum(getattr(card, name) for card in cards)
            for name in ("human_turns", "tool_calls", "shell_calls")
        }
        found |= {
            "sessions": len(cards),
            "models": ",".join(sorted({model for card in cards for model in card.models})),
            "user_prompts": sum(len(prompts(session)) for session in sessions),
            "shell_failed": sum(bool(result and result.status == "failed") for result in shell),
        }
        # The script does not look at a file's name, which is where tau-bench has the model.
        expected = row | ({"models": "gpt-4o"} if row["file"].startswith("tau") else {})
        stated = [name for name in found if expected[name] != "NA"]
        assert [str(found[name]) for name in stated] == [expected[name] for name in stated], row["file"]


def test_every_real_file_is_read_whole(shared, work):
    report = work.ingest(*(shared / "corpus" / name for name in FORMATS if name != "tau_bench"))
    assert (report.skipped_files, report.skipped_lines) == ({}, 0)
    # Two converters' files of one run
    (hermes,) = (card for card in work.cards().values() if card.harness.startswith("hermes"))
    assert (hermes.tool_calls, hermes.output_tokens) == (32, 8071)


def test_the_board_gives_tau_benchs_mean_reward(shared, run):
    path = shared / "corpus/tau_bench/tau-bench/gpt-4o-airline.json"
    rewards = [trial["reward"] for trial in json.loads(path.read_text())]
    (model,) = run("board", path, "--json").json["models"]
    assert model["rates"]["verified"] == pytest.approx(sum(rewards) / len(rewards))
