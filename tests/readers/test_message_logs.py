import json

import pytest

from tests.readers.test_runs import SAMPLES, outcomes, prompts, save, tokens

REQUESTS = [json.loads(line) for line in (SAMPLES / "messages/requests.jsonl").read_text().splitlines()]


def chat(*texts):
    return [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(texts)]


def request(id, *texts, **more):
    *history, reply = chat(*texts)
    usage = {"prompt_tokens": 10, "completion_tokens": 1}
    response = {"id": id, "model": "alpha-2", "choices": [{"message": reply}], "usage": usage}
    return {"messages": history, "response": response, **more}


def turns(work):
    return sorted([text for _, text in prompts(work.scorer.one(id).session)] for id in work.cards())


@pytest.mark.parametrize(
    "files", [[REQUESTS], [[each] for each in REQUESTS], [REQUESTS[::-1]], [REQUESTS[:2], REQUESTS]]
)
def test_requests_that_repeat_the_history_are_one_session(work, files):
    card = work.card(*files)
    assert (card.person, card.models, card.human_turns, tokens(card)) == (
        "u7",
        ["alpha-2"],
        2,
        (450, 30, 150),
    )
    assert outcomes(work.session()) == [
        ("grep -c open invoices.csv", "ok", 0),
        ("ledger_search", "blocked", None),
    ]
    assert card.counts["cause:tool_fault/made_up"] == 1


def test_conversations_with_one_opening_stay_apart(work):
    openings = [request(id, "Hi", "Hello!") for id in "ab"]
    later = [request(topic, "Hi", "Hello!", topic, "Done.") for topic in ("Tax", "Rent")]
    work.ingest([*openings, *later, request("c", "Hi", "Hello!", "Tax", "Done.", "Thanks", "Welcome.")])
    assert turns(work) == [["Hi", "Rent"], ["Hi", "Tax", "Thanks"]]


def test_saved_chats_with_one_opening_stay_apart_and_a_longer_copy_counts_once(work):
    chats = [("Tax", "Done."), ("Rent", "Done."), ("Tax", "Done.", "Thanks"), ("Rent", "Done.")]
    work.ingest([{"messages": chat("Hi", "Hello!", *rest)} for rest in chats])
    assert turns(work) == [["Hi", "Rent"], ["Hi", "Tax", "Thanks"]]


def test_a_failed_request_and_its_retry_are_one_session(work):
    failed = {
        "messages": chat("Hi"),
        "model": "alpha-2",
        "error_str": "RateLimitError",
        "startTime": 1772442900,
    }
    card = work.card([failed, request("a", "Hi", "Hello!", startTime=1772442901, response_cost=0.25)])
    assert (card.human_turns, card.cost, card.counts["cause:api_error/rate_limit"]) == (1, 0.25, 1)


def test_a_named_session_keeps_its_order_without_history_or_times(work):
    work.ingest([request(text, text, "Done.", metadata={"session_id": "s1"}) for text in "ZAM"])
    assert (list(work.cards()), turns(work)) == (["s1"], [["Z", "A", "M"]])


def test_responses_that_continue_one_another(work):
    def record(id, text, **more):
        output = [{"type": "message", "content": [{"type": "output_text", "text": f"Reply {id}"}]}]
        usage = {"input_tokens": 10, "output_tokens": 1, "input_tokens_details": {"cached_tokens": 4}}
        response = {"id": id, "output": output, "usage": usage}
        return {"request": {"model": "alpha-2", "input": text, **more}, "response": response}

    card = work.card([record("r1", "Hi"), record("r2", "Thanks", previous_response_id="r1")])
    assert (card.human_turns, tokens(card)) == (2, (12, 2, 8))


def test_anthropic_results_are_no_prompts(work):
    card = work.card(SAMPLES / "messages/anthropic.json")
    assert (card.models, card.human_turns, card.cost) == (["beta-1"], 2, None)
    assert outcomes(work.session()) == [("lss", "failed", None)]


def test_bare_items_name_no_model(work):
    assert work.card(SAMPLES / "messages/responses.jsonl").models == []
    assert outcomes(work.session()) == [("date", "unknown", None)]


def test_a_bare_list_may_have_a_model_and_usage_on_each_reply(work):
    messages = chat("Hi", "Hello!", "Thanks", "Welcome.")
    for reply, model in zip(messages[1::2], ("alpha-2", "beta-1"), strict=True):
        reply |= {
            "model": model,
            "usage": {"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 7},
        }
    card = work.card(save(work.folder / "chat.json", messages))
    assert (card.models, card.human_turns, tokens(card)) == (["alpha-2", "beta-1"], 2, (10, 2, 14))


def test_calls_that_are_written_into_the_text(work):
    call = "Looking.\n<function=terminal>\n<parameter=command>ls</parameter>\n</function>"
    result = "EXECUTION RESULT of [terminal]:\nError: no\n[Command finished with exit code 2]"
    session = work.session([request("a", "List it", call, result, "It failed.")])
    assert (outcomes(session), prompts(session)) == ([("ls", "failed", 2)], [("typed", "List it")])


def test_a_langfuse_download_and_a_bulk_export_are_the_same(workspaces):
    download = json.loads((SAMPLES / "langfuse/trace.json").read_text())
    snake = [
        {"".join(f"_{c.lower()}" if c.isupper() else c for c in name): value for name, value in each.items()}
        | {"level": each.get("level", "DEFAULT"), "session_id": "ticket-42", "user_id": "u7"}
        for each in download["observations"]
    ]
    for log in (SAMPLES / "langfuse/trace.json", snake):
        work = workspaces()
        card = work.card(log)
        assert (card.id, card.person, card.components) == ("ticket-42", "u7", {"prompt": "3"})
        assert (card.human_turns, tokens(card), card.cost) == (1, (40, 10, 60), 0.002)
        assert outcomes(work.session()) == [("find_order", "failed", None)]


@pytest.mark.parametrize(("stated", "output"), [(10, 510), (600, 600)], ids=["beside", "inside"])
def test_reasoning_is_part_of_the_output_wherever_the_server_counts_it(workspaces, stated, output):
    total = 100 + output
    usage = {"prompt_tokens": 100, "completion_tokens": stated, "total_tokens": total}
    counts = {"prompt": 100, "completion": stated, "total": total, "completion_details.reasoning": 500}
    request = {
        "messages": [{"role": "user", "content": "Hi"}],
        "response": {
            "choices": [{"message": {"content": "Hello"}}],
            "usage": usage | {"completion_tokens_details": {"reasoning_tokens": 500}},
        },
    }
    attributes = {"llm.model_name": "m"} | {f"llm.token_count.{name}": n for name, n in counts.items()}
    span = {"trace_id": "a1", "span_id": "b2", "attributes": attributes}
    assert [workspaces().card([record]).output_tokens for record in (request, span)] == [output, output]
