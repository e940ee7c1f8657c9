import pytest

from fieldlift.session import Mark, Prompt
from tests.logs import Claude

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."
INTERRUPT = "[Request interrupted by user for tool use]"


def opened():
    return Claude().user("Add a cart page").says("Added.")


def words(session):
    return [(event.kind, event.text) for event in session.events if isinstance(event, Prompt)]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("Base directory for this skill", {"isMeta": True}),
        ("Summary of the talk so far", {"isCompactSummary": True}),
        ("A task ended", {"origin": {"kind": "task-notification"}}),
        ("<local-command-stdout>done</local-command-stdout>", {}),
        ("<bash-input>ls</bash-input>", {}),
        ("<task-notification>that is wrong</task-notification>", {}),
        ('<teammate-message teammate_id="a">no, revert</teammate-message>', {}),
        ("<system-reminder>Be brief</system-reminder>", {}),
        ("<command-name>/review</command-name><command-args>all</command-args>", {}),
        ("Implement the following plan:\n\n1. Fix the broken cart", {}),
        (
            [{"type": "tool_result", "tool_use_id": "t", "content": ""}, {"type": "text", "text": "Loaded."}],
            {},
        ),
    ],
)
def test_injected_text_is_not_a_person(work, content, flags):
    card = work.card(opened().user(content, **flags).says("Noted."))
    assert (card.human_turns, card.reply_marks) == (1, b"")


@pytest.mark.parametrize("text", ["<div> is misplaced", "[lint] 2 issues", "# Notes", "/etc/hosts is wrong"])
def test_people_also_start_messages_with_markup(work, text):
    assert words(work.session(opened().user(text)))[-1] == ("typed", text)


def test_wrappers_are_cut_out_and_the_rest_kept(work):
    log = opened().user("<ide_selection>x = 1</ide_selection>rename it<system-reminder>hi</system-reminder>")
    assert words(work.session(log))[-1] == ("typed", "rename it")


def test_a_headless_run_has_no_human_turns(work):
    card = work.card(Claude(entrypoint="sdk-cli").user("Fix it").says("Done").user("No, again").says("Done"))
    assert (card.population, card.human_turns, card.reply_marks) == ("headless", 0, b"")


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (lambda log: log.queue("enqueue", "use tabs").queue("remove"), ["midturn"]),
        (lambda log: log.queue("enqueue", "use tabs").queue("remove").attach("use tabs"), ["midturn"]),
        (lambda log: log.queue("enqueue", "use tabs").attach("use tabs").queue("remove"), ["midturn"]),
        (lambda log: log.attach("use tabs"), ["midturn"]),
        (lambda log: log.queue("enqueue", "use tabs").queue("dequeue").user("use tabs"), ["typed"]),
        (lambda log: log.queue("enqueue", "use tabs").queue("popAll", "use tabs").queue("remove"), []),
        (lambda log: log.queue("enqueue", '{"task_id":"b1"}').queue("remove"), []),
        (
            lambda log: (
                log.queue("enqueue", "<task-notification>x</task-notification>")
                .queue("enqueue", "use tabs")
                .queue("dequeue")
                .user("use tabs")
                .queue("remove")
            ),
            ["typed"],
        ),
    ],
)
def test_text_typed_mid_turn_counts_once(work, records, expected):
    session = work.session(records(opened()).says("Will do."))
    assert words(session)[1:] == [(kind, "use tabs") for kind in expected]


def test_words_inside_a_refusal_are_kept_and_the_call_is_no_failure(work):
    said = f"{REFUSAL} To tell you how to proceed, the user said:\nno, use the staging database instead"
    card = work.card(opened().bash("psql prod", said, error=True).says("Switching."))
    assert words(work.session())[-1] == ("refusal", "no, use the staging database instead")
    assert (card.human_turns, card.shell_calls, card.call_marks) == (1, 1, b"")
    assert [mark & Mark.REDIRECT for mark in card.reply_marks] == [Mark.REDIRECT]


def test_approving_a_plan_with_a_cleared_context_is_no_pushback(work):
    old = opened().calls("ExitPlanMode").result(REFUSAL, error=True).user(INTERRUPT)
    new = Claude("c2", start=100).user("Implement the following plan:\n\nA cart").says("Built.")
    new.records[0]["sessionId"] = "c1"
    work.ingest(old, new)
    assert work.cards()["c1"].reply_marks == b""
    assert work.cards()["c2"].opener == "plan"


def test_a_plan_refused_with_words_after_it_is_pushback(work):
    log = opened().calls("ExitPlanMode").result(REFUSAL, error=True).user(INTERRUPT).user("what about taxes?")
    assert work.card(log).reply_marks[0] & Mark.STOPPED


def test_usage_comes_from_the_last_line_of_a_reply(work):
    log = Claude().user("Hi").says("One", message_id="m", output=2).says("Two", message_id="m", output=70)
    card = work.card(log)
    assert (card.input_tokens, card.output_tokens, card.cache_read_tokens) == (10, 70, 100)
    assert card.cost == pytest.approx((10 * 5 + 70 * 25 + 100 * 0.5) / 1e6)


def test_locally_made_messages_name_no_model(work):
    card = work.card(
        Claude().user("Hi").says("API Error: 529", model="<synthetic>", isApiErrorMessage=True).says("Hi")
    )
    assert (card.models, card.switched) == (["claude-opus-4-6"], False)
    assert card.counts["cause:api_error/overloaded"] == 1


@pytest.mark.parametrize(
    ("output", "error", "details", "status", "code"),
    [
        ("fine", False, {}, "ok", 0),
        ("Exit code 2\nls: no such file", True, "Error", "failed", 2),
        ("ls: no such file", True, "Error", "failed", None),
        ("", False, {"returnCodeInterpretation": "No matches found"}, "failed", 1),
        ("Hook PreToolUse:Bash denied this tool", True, "", "blocked", None),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", True, "", "blocked", None),
        (f"Exit code 137\n{INTERRUPT}", True, "", "stopped", None),
        ("Started", False, {"backgroundTaskId": "b1"}, "running", None),
    ],
)
def test_a_shell_call_has_more_outcomes_than_two(work, output, error, details, status, code):
    (result,) = work.session(opened().bash("ls x", output, error, toolUseResult=details)).results.values()
    assert (result.status, result.exit_code) == (status, code)
    assert len(work.card().call_marks) == (status in ("ok", "failed"))


@pytest.mark.parametrize(
    "late",
    [
        lambda log, notice: log.user(notice),
        lambda log, notice: log.queue("enqueue", notice).queue("remove"),
        lambda log, _: log.calls("TaskOutput", task_id="b1").result(
            "<exit_code>3</exit_code><output>x</output>"
        ),
    ],
)
def test_a_late_exit_code_reaches_its_command(work, late):
    summary = 'Background command "build" failed with exit code 3'
    notice = f"<task-notification><task-id>b1</task-id><summary>{summary}</summary></task-notification>"
    session = work.session(
        late(opened().bash("./job", "Started", toolUseResult={"backgroundTaskId": "b1"}), notice)
    )
    assert session.results[next(iter(session.calls))].exit_code == 3
    assert (work.card().shell_calls, work.card().human_turns) == (1, 1)


def test_a_call_with_no_result_stays_unknown(work):
    card = work.card(opened().calls("Bash", command="make"))
    assert (card.shell_calls, card.call_marks) == (1, b"")


@pytest.mark.parametrize("order", [1, -1])
def test_a_subagent_joins_its_parent_whenever_that_arrives(work, order):
    child = (
        Claude(model="claude-haiku-4-5", isSidechain=True, agentId="a1", cwd="/tmp").user("Search").bash("ls")
    )
    for log in [opened(), child][::order]:
        work.ingest(log)
    card = work.card()
    assert (card.population, card.human_turns, card.shell_calls) == ("interactive", 1, 1)
    assert (card.model, card.switched, card.folder) == ("claude-opus-4-6", False, "/home/dev1/shop")


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_keeps_only_its_new_events(work, declared, order):
    original = opened().bash("ls").attach("use tabs").says("Yes")
    fork = original.fork("a-fork", declared).user("Now add search").bash("pwd")
    for log in [original, fork][::order]:
        work.ingest(log)
    cards = work.cards()
    assert [(cards[id].human_turns, cards[id].shell_calls) for id in ("c1", "a-fork")] == [(2, 1), (1, 1)]
    assert (cards["a-fork"].forked_from, cards["c1"].forked_from) == ("c1", None)
    assert cards["a-fork"].output_tokens == 5


def test_a_fork_holds_the_history_when_the_original_is_gone(work):
    assert work.card(opened().fork("c2", declared=True).user("More")).human_turns == 2


def test_a_resumed_file_repeats_lines_under_the_old_id(work):
    resumed = Claude("c2", start=500).user("Go on").says("Going")
    work.ingest(opened(), opened().records * 2 + resumed.records)
    assert [card.human_turns for card in work.cards().values()] == [1, 1]
