"""The readers against real logs, and against the counts that an independent script made of them."""

import csv
from pathlib import Path

from fieldlift.session import Prompt
from tests.readers.transcripts import read, sessions

READER_OF = {
    "aider": "Aider",
    "atif": "ATIF (Harbor)",
    "claude_code": "Claude Code",
    "cline": "Cline",
    "codex": "Codex",
    "copilot_cli": "Copilot CLI",
    "cursor": "Cursor",
    "gemini_cli": "Gemini CLI",
    "inspect": "Inspect",
    "langfuse": "Langfuse",
    "mini_swe_agent": "mini-swe-agent",
    "openai_chat": "API messages",
    "opencode": "OpenCode",
    "opencode_sqlite": "OpenCode",
    "openhands": "OpenHands",
    "otel": "OpenTelemetry",
    "pi": "pi",
    "qwen_code": "Qwen Code",
    "specstory": "SpecStory",
    "swe_agent": "SWE-agent",
    "tau_bench": "tau-bench",
}

# Where we count otherwise on purpose: the start of a file's name, and our figures.
DIFFERENCES = {
    # Claude Code shows exit 1 from grep or diff as a success, once in each. We give it the code that it had.
    "40cb292b": {"shell_failed": "8"},
    "9b89ed08": {"shell_failed": "2"},
    "4fec7ea0": {"shell_failed": "8"},
    "76731dd6": {"shell_failed": "1"},
    # Two subagents are logged inline, and we keep the tasks that they were given.
    "5c0375b4": {"user_prompts": "2"},
    # Code-mode scripts spell out 22 commands. A script's first one stands for it, and 4 are further calls.
    "rollout-019f9261": {"shell_calls": "25", "tool_calls": "29"},
    # The one request to gpt-5.1-codex was stopped before any token, so the session must not count for it.
    "large-session": {"models": "claude-sonnet-4-5"},
    # The agent stopped four of its own commands. They have the status of those that a person stops.
    "10fb4666": {"rejections": "4"},
    # The model is only in the file's name.
    "gpt-4o-airline": {"models": "gpt-4o"},
}


def counts(found):
    prompts = [
        (session, event)
        for session in found
        for event in session.events
        if isinstance(event, Prompt) and event.kind in ("typed", "midturn", "task")
    ]
    calls = [(call, session.results.get(key)) for session in found for key, call in session.calls.items()]
    ran = [result for call, result in calls if call.command is not None and result]
    failed = [result for result in ran if result.status in ("failed", "blocked")]
    has_exit_codes = not ran or any(result.status != "unknown" for result in ran)
    return {
        "sessions": len(found),
        "models": ",".join(sorted({model for session in found for model in session.models()})),
        "human_turns": sum(session.attended and event.kind != "task" for session, event in prompts),
        "user_prompts": len(prompts),
        "midturn": sum(event.kind == "midturn" for _, event in prompts),
        "tool_calls": len(calls),
        "shell_calls": sum(call.command is not None for call, _ in calls),
        "shell_failed": len(failed) if has_exit_codes else "NA",
        "shell_noexit": sum(result.exit_code is None for result in failed) if has_exit_codes else "NA",
        "rejections": sum(result.status in ("refused", "stopped") for _, result in calls if result),
    }


def test_counts_match_an_independent_script_file_by_file(shared):
    with (shared / "corpus" / "FACTS.tsv").open() as file:
        rows = {row.pop("file"): row for row in csv.DictReader(file, delimiter="\t")}
    assert len(rows) >= 29
    for name, row in rows.items():
        ours = next((ours for start, ours in DIFFERENCES.items() if Path(name).name.startswith(start)), {})
        found = counts(sessions(shared / "corpus" / name))
        assert {column: str(value) for column, value in found.items()} == row | ours, name


def test_every_real_log_is_read_whole_by_the_reader_of_its_format(shared):
    logs = [
        (folder, file) for folder in shared.glob("corpus/*/") for file in folder.rglob("*") if file.is_file()
    ]
    assert len(logs) >= 121
    for folder, file in logs:
        reading = read(file)
        assert (reading.reader, reading.losses) == (READER_OF[folder.name], []), file
        assert reading.events, file


def test_the_notes_beside_the_logs_are_refused(shared):
    for name, reason in ("README.md", "not JSON"), ("FACTS.tsv", "a table whose columns"):
        assert reason in read(shared / "corpus" / name).refusal


def test_real_sessions_that_arrive_by_two_routes_count_once(shared, workspaces):
    exports, both = workspaces(), workspaces()
    exports.ingest(shared / "corpus" / "opencode" / "session-bridge")
    both.ingest(shared / "corpus" / "opencode_sqlite")
    assert len(both.cards()) == 3
    both.ingest(shared / "corpus" / "opencode" / "session-bridge")
    assert both.cards() == exports.cards()
