import gzip
import http.client
import json
import sqlite3
import threading
from contextlib import closing, suppress

import openai
import pytest
from google.rpc.status_pb2 import Status
from openinference.instrumentation import using_session
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.conftest import on_postgres, on_sqlite
from tests.logs import BAD, GOOD, shell, step, talk, write
from tests.servers import eventually

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def test_steps_sent_one_at_a_time_twice_and_across_a_restart_equal_the_file(serve, run, home):
    steps = [
        step(0, user_input="Count them", model_output={"command": "wcc -l"}),
        step(0, execution={"exit_code": 127, "stderr": "wcc: not found"}),
        {"session_id": "s1", "step_id": "c", "model_output": "It failed.", "user_feedback": BAD},
        step(1, **shell("wc -l"), usage={"input": 9}, verified=True),
    ]
    server = serve()
    server.steps(steps[0])
    server.stop()
    server = serve()
    for each in [*steps[1:], *steps]:
        assert server.steps(each).json["steps"] == 1
    expected = run("show", "s1", write(home / "log.jsonl", steps), "--json").json
    assert server.session("s1") == expected == run("show", "s1", "--json").json


def test_steps_with_nothing_to_place_them_keep_their_order_and_a_retry_counts_once(serve):
    server = serve()
    first, again = {"session_id": "s1", "user_input": "Go"}, {"session_id": "s1", **shell("ls")}
    for request in ([first], [again], [first], [again, again], [again]):
        server.steps(*request)
    server.steps(again, headers={"Idempotency-Key": "another"})
    assert server.told("s1") == [("prompt", "Go"), *[("call", "ls"), ("result", 0)] * 4]


def test_a_bad_request_names_its_fault_and_stores_nothing(serve, run):
    server = serve()
    for path, body, cause in [
        ("steps", b'{"session_id": "ok"}\n{oops', "Line 2 is not valid JSON"),
        ("steps", b'[{"session_id": "ok"}, {"turn": 1}]', "Element 2 is not a valid step"),
        ("steps", b'{"session_id": "ok", "execution": {"exit_code": "x"}}', "exit_code"),
        ("steps", b"", "empty"),
        ("steps", b"\xff\x00", "not valid JSON"),
        ("feedback", b'{"session_id": "ok"}', "success"),
        ("assignment", b'{"session_id": "ok", "experiment": "none"}', "no experiment"),
    ]:
        status, message = server.post(f"/api/{path}", body).error
        assert (status, cause in message) == (400, True), message
    assert run("sessions", "--json").json == []
    assert "colour" in server.steps({"session_id": "s1", "colour": 1}).json["warnings"][0]


def test_feedback_lands_after_the_work_that_it_is_about(serve):
    server = serve()
    server.chat("chat", "One")
    server.chat("chat", "One", "Done.", "Two")
    server.steps(*talk("steps", None, None))
    for id in ("chat", "steps"):
        for _ in range(2):
            server.post("/api/feedback", {"session_id": id, "turn": 1, "success": False})
            server.post("/api/feedback", {"session_id": id, "success": True, "text": GOOD})
    votes = {
        id: [each.get("vote") for each in server.session(id)["events"] if each["type"] != "usage"]
        for id in ("chat", "steps")
    }
    assert votes["chat"][:5] == [None, None, False, None, None]
    assert votes["steps"][:5] == [None, None, None, False, None]
    assert all(set(each[5:]) == {True, None} and len(each) == 7 for each in votes.values())
    assert server.session("chat")["replies"] == server.session("steps")["replies"] == 2


def test_a_store_that_keeps_no_text_gets_the_same_counts(serve):
    server = serve("--no-text")
    steps = [*talk("s1", BAD, GOOD), step(5, model_output={"command": "lss"})]
    steps.append(step(6, execution={"exit_code": 127, "stderr": "lss: command not found"}))
    for each in steps:
        server.steps(each)
    events = server.session("s1")["events"]
    assert [each["labels"] for each in events if each["labels"]] == [
        ["correction"], ["confirm"], ["command_error"],
    ]  # fmt: skip
    assert not any(each.get(name) for each in events for name in ("text", "command", "output"))


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_real_exporter_and_openinference(serve, upstream, compression):
    server, provider, instrumentor = serve(), TracerProvider(), OpenAIInstrumentor()
    exporter = OTLPSpanExporter(f"{server.url}/v1/traces", compression=compression)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    instrumentor.instrument(tracer_provider=provider)
    try:
        history = []
        for text in ("Fix it", BAD):
            history.append({"role": "user", "content": text})
            with using_session("s1"):
                client = openai.OpenAI(base_url=upstream.url, api_key="none")
                client.chat.completions.create(model="alpha-2", messages=history)
            history.append({"role": "assistant", "content": "Done."})
            assert provider.force_flush()
    finally:
        instrumentor.uninstrument()
        provider.shutdown()
    assert server.told("s1") == [
        ("prompt", "Fix it"),
        ("response", "Done."),
        ("prompt", BAD),
        ("response", "Done."),
    ]
    assert server.session("s1")["tokens"] == {"input": 20, "output": 10, "cache_read": 200, "cache_write": 0}


def test_otlp_json_with_the_genai_conventions(serve):
    def messages(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    attributes = {
        "operation.name": "chat",
        "conversation.id": "s1",
        "request.model": "alpha-2",
        "input.messages": messages("user", "Hi"),
        "output.messages": messages("assistant", "Hello"),
    }
    span = {
        "traceId": "AB" * 16,
        "spanId": "cd" * 8,
        "startTimeUnixNano": "1772442000000000000",
        "endTimeUnixNano": 1772442001000000000,
        "unknown": 1,
        "attributes": [{"key": f"gen_ai.{k}", "value": {"stringValue": v}} for k, v in attributes.items()],
    }
    server, spans = serve(), [span, {"traceId": 5}]
    body = gzip.compress(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode())
    for _ in range(2):
        answer = server.post("/v1/traces", body, {"Content-Encoding": "gzip"})
        assert answer.json["partialSuccess"]["rejectedSpans"] == "1"
    assert server.told("s1") == [("prompt", "Hi"), ("response", "Hello")]

    assert (server.post("/v1/traces", {}).json, server.post("/v1/traces", b"", PROTOBUF).status) == ({}, 200)
    assert server.post("/v1/traces", b"{oops").json["code"] == 3
    refused = server.post("/v1/traces", b"\xff\xff\xff", PROTOBUF)
    assert (refused.status, "not an OTLP" in Status.FromString(refused.body).message) == (400, True)
    assert server.post("/v1/traces", b"", {"Content-Type": "text/plain"}).status == 415


def test_no_span_waits_in_memory_for_the_rest_of_its_trace(serve):
    def export(trace, **attributes):
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        span = {"traceId": trace, "spanId": "cd" * 8, "parentSpanId": "ef" * 8, "attributes": pairs}
        assert server.post("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).json == {}

    server, history = serve(), {"openinference.span.kind": "LLM"}
    for position, role in enumerate(["user", "assistant", "user"]):
        history[f"llm.input_messages.{position}.message.role"] = role
        history[f"llm.input_messages.{position}.message.content"] = f"Message {position}"
    export("aa" * 16, **history)
    export("bb" * 16, **{"openinference.span.kind": "TOOL", "tool.name": "bash", "input.value": "ls"})
    assert (len(server.told("aa" * 16)), server.session("bb" * 16)["tool_calls"]) == (3, 1)


def test_a_full_queue_gives_503(serve):
    answer = serve(limits={"intake.writer.QUEUE_BYTES": 10_000}).steps(step(0, user_input="x" * 10_000))
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")


@on_sqlite
def test_what_a_locked_store_refused_can_be_sent_again(serve, location):
    server = serve()
    with closing(sqlite3.connect(location)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert server.steps(step(0, **shell("ls"))).status == 503
    assert eventually(lambda: server.steps(step(0, **shell("ls"))).status == 200)
    assert server.told("s1") == [("call", "ls"), ("result", 0)]


def test_kill_9_loses_nothing_acknowledged_and_commands_work_meanwhile(serve, run, stored):
    acknowledged = []

    def send(server, name):
        with suppress(OSError, http.client.HTTPException):
            for number in range(10_000):
                if server.steps(step(0, f"{name}-{number}", user_input="Hi")).status == 200:
                    acknowledged.append(f"{name}-{number}")

    for round in range(3):
        server, enough = serve(), len(acknowledged) + 30
        senders = [threading.Thread(target=send, args=(server, f"{round}-{n}")) for n in range(3)]
        for sender in senders:
            sender.start()
        stored(talk(f"file-{round}", GOOD))
        eventually(lambda enough=enough: len(acknowledged) > enough)
        server.process.kill()
        for sender in senders:
            sender.join()
    found = {row["id"] for row in run("sessions", "--json").json}
    assert found >= {*acknowledged, "file-0", "file-1", "file-2"}


def test_feedback_with_an_idempotency_key_counts_once_whatever_came_between(serve):
    server = serve()
    for turn in range(2):
        server.steps(step(turn, model_output="Done."))
        server.post("/api/feedback", {"session_id": "s1", "success": True}, {"Idempotency-Key": "one"})
    assert server.session("s1")["replies"] == 1


@on_postgres
def test_a_database_that_is_down_shows_in_the_health_check(serve, postgres):
    server = serve()
    postgres.stop()
    try:
        assert server.steps(step(0, user_input="Hi")).status == 503
        assert server.get("/healthz").json["store"] == "down"
    finally:
        postgres.start()
    assert eventually(lambda: server.steps(step(0, user_input="Hi")).status == 200)
    assert server.get("/healthz").json["store"] == "ok"
