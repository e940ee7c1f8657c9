"""What goes through the gateway, byte for byte."""

import gzip
import http.client
import json
import threading

import pytest
import zstandard

from tests.servers import Raw, Upstream, eventually, free_port, sse, whole

HELLO = [{"role": "user", "content": "Hello"}]
SESSION = {"X-Session-Id": "s1"}


def delta(text):
    return sse({"choices": [{"index": 0, "delta": {"content": text}}]})[0]


def test_with_no_experiment_the_request_arrives_as_it_was_sent(serve, upstream):
    body = b'{ "model":"m" ,"messages":[{"role":"user","content":"caf\\u00e9"}], "future":1.50 }'
    headers = {
        "anthropic-beta": "a,b",
        "x-api-key": "k-123",
        "User-Agent": "agent/1",
        "X-Fieldlift-Turn": "yes",
    }
    assert serve().post("/v1/messages?beta=true&x=%2F", body, headers).status == 200
    (seen,) = upstream.seen
    assert (seen.path, seen.body) == ("/v1/messages?beta=true&x=%2F", body)
    assert seen.headers.keys() == {
        "anthropic-beta", "x-api-key", "user-agent", "host", "content-type", "content-length",
        "accept-encoding",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        (
            "chat/completions",
            {"messages": [{"role": "system", "content": "Own."}, *HELLO]},
            {
                "messages": [{"role": "system", "content": "Own.\n\nBe terse."}, *HELLO],
                "reasoning_effort": "low",
            },
        ),
        (
            "chat/completions",
            {"messages": HELLO},
            {"messages": [{"role": "system", "content": "Be terse."}, *HELLO], "reasoning_effort": "low"},
        ),
        (
            "responses",
            {"input": "Hello", "reasoning": {"summary": "auto"}},
            {"instructions": "Be terse.", "reasoning": {"summary": "auto", "effort": "low"}},
        ),
        (
            "messages",
            {"messages": HELLO, "system": [{"type": "text", "text": "Attribution"}]},
            {
                "system": [{"type": "text", "text": "Attribution"}, {"type": "text", "text": "Be terse."}],
                "output_config": {"effort": "low"},
            },
        ),
    ],
)
def test_only_what_the_arm_sets_is_changed(trial, serve, upstream, home, run, path, given, expected):
    (home / "terse.md").write_text("Be terse.\n")
    trial(arms=("alpha-2", "beta-1+effort:low+prompt:terse.md+temperature:0.5"))
    run("experiment", "promote", "trial")
    body = json.dumps(given | {"model": "asked-1"}).encode()[:-1] + b', "big": 1.000000000000000000001}'
    serve("--experiment", "trial").post(f"/v1/{path}", body)
    assert upstream.seen[0].json == given | expected | {"model": "beta-1", "temperature": 0.5, "big": 1}
    assert b"1.000000000000000000001" in upstream.seen[0].body


def test_a_stream_passes_as_it_arrives_whatever_is_in_it(serve, upstream):
    server, received = serve(), threading.Event()
    first, rest = b": hi\r\n\r\n" + delta("Gr")[:20], [delta("Gr")[20:], b"data: \xff{\n\n", delta("üße")]
    upstream.script = [Raw([first, lambda _: b"" if received.wait(60) else b"late", *rest])]
    reply = server.open("POST", "/v1/chat/completions", {"messages": HELLO}, SESSION).getresponse()
    assert reply.read(len(first)) == first  # while the upstream is still waiting
    received.set()
    assert reply.read() == b"".join(rest)
    assert server.told("s1") == [("prompt", "Hello"), ("response", "Grüße")]
    assert server.session("s1")["cost"] is None


def test_a_client_that_leaves_closes_the_upstream(serve, upstream):
    server, closed = serve(), threading.Event()
    upstream.script = [Raw([delta("Half"), lambda handler: handler.rfile.read(1) or closed.set()])]
    connection = server.open("POST", "/v1/chat/completions", {"messages": HELLO}, SESSION)
    reply = connection.getresponse()
    reply.read(5)
    reply.close()
    connection.close()
    assert closed.wait(60)
    assert server.told("s1") == [("prompt", "Hello"), ("response", "Half")]


def test_a_stream_that_breaks_upstream_breaks_for_the_client(serve, upstream):
    server = serve()
    upstream.script = [Raw([delta("Half"), lambda _: 1 / 0])]
    with pytest.raises(http.client.IncompleteRead) as caught:
        server.chat("s1")
    assert caught.value.partial == delta("Half")
    assert server.told("s1")[1:] == [("response", "Half"), ("notice", "api_error")]


def test_an_error_inside_a_stream_is_recorded(serve, upstream):
    server, error = serve(), {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    upstream.script = [Raw(sse(error))]
    assert server.post("/v1/messages", {"messages": HELLO}, SESSION).body == sse(error)[0]
    assert server.session("s1")["events"][-1]["cause"] == "overloaded"


def test_compressed_bodies_pass_both_ways_and_are_read(serve, upstream):
    server, packed = (
        serve(),
        gzip.compress(json.dumps({"choices": [{"message": {"content": "Hi"}}]}).encode()),
    )
    upstream.script = [Raw([packed], headers={"Content-Encoding": "gzip"})]
    sent = zstandard.compress(json.dumps({"messages": HELLO}).encode())
    headers = SESSION | {"Content-Encoding": "zstd", "Accept-Encoding": "br, gzip"}
    assert server.post("/v1/chat/completions", sent, headers).body == packed
    assert (upstream.seen[0].body, upstream.seen[0].headers["accept-encoding"]) == (sent, "gzip")
    assert server.told("s1") == [("prompt", "Hello"), ("response", "Hi")]


def test_other_routes_pass_and_redirects_are_not_followed(serve, upstream, run):
    server = serve()
    upstream.script = [whole({"data": []}), whole({}, 307, Location=f"{upstream.url}/elsewhere")]
    assert (server.get("/v1/models").json, server.get("/v1/models").status) == ({"data": []}, 307)
    assert server.send("HEAD", "/").status == 200
    assert server.get("/v1/responses", {"Connection": "Upgrade", "Upgrade": "websocket"}).status == 426
    assert [server.get(path).status for path in ("/v1/../admin", "/v1/%2e%2e/admin", "/v1/logs")] == [
        400,
        400,
        404,
    ]
    assert (len(upstream.seen), run("sessions", "--json").json) == (2, [])


def test_a_client_s_key_goes_only_to_its_own_upstream(trial, serve, upstream, run, monkeypatch):
    trial(arms=("alpha-2", "beta-1", "gamma-1"))
    monkeypatch.setenv("GAMMA_KEY", "gamma-secret")
    with Upstream() as other:
        named = [f"--upstream={model}={other.url}" for model in ("beta-1", "gamma-1")]
        server = serve("--experiment", "trial", *named, "--upstream-key", "gamma-1=GAMMA_KEY")
        for model in ("beta-1", "gamma-1"):
            run("experiment", "promote", "trial", "--arm", model)
            server.chat(model, headers={"Authorization": "Bearer own-secret"})
    assert [seen.headers.get("authorization") for seen in other.seen] == [None, "Bearer gamma-secret"]
    assert not upstream.seen


def test_an_upstream_that_is_down_or_missing_gives_502(serve):
    down = serve(upstream=f"http://127.0.0.1:{free_port()}/v1")
    assert down.chat("s1").status == 502
    assert eventually(lambda: down.told("s1")[-1] == ("notice", "api_error"))
    status, message = serve(upstream=None).chat("s2").error
    assert (status, "--upstream" in message) == (502, True)


def test_malformed_requests_give_400_with_the_cause(serve, upstream):
    server = serve()
    for body, cause in [
        (b"{oops", "not valid JSON"),
        (b"[]", "JSON object"),
        (b"[" * 100_000, "nested"),
        (b'{"messages": [{"role": "tool", "content": %b}]}' % (b"[" * 600 + b"]" * 600), "nested"),
        (b'{"messages": "hi"}', "`messages`"),
        (b'{"messages": [1]}', "`messages`"),
    ]:
        status, message = server.post("/v1/chat/completions", body).error
        assert (status, cause in message) == (400, True)
    assert server.chat("x" * 300).status == 400
    assert server.chat("s1", headers={"X-Parent-Session-Id": "x" * 300}).status == 400
    assert not upstream.seen


def test_odd_but_valid_requests_and_replies_still_pass(trial, serve, upstream):
    trial()
    server = serve("--experiment", "trial")
    upstream.script = [whole({"choices": 7, "usage": {"prompt_tokens": -1}, "model": []}), Raw([b"\0\xff"])]
    assert server.chat("s1", "half a pair \ud83d", tools=3, metadata="x", user=[]).status == 200
    assert server.chat("s1", {"odd": None}).body == b"\0\xff"
    assert server.told("s1") == [("prompt", "half a pair ?")]
    assert server.chat("s2", headers={"Thread-Id": ""}).status == 200


def test_with_named_upstreams_alone_a_key_stays_with_the_model_that_was_asked_for(trial, serve, upstream):
    trial()
    with Upstream() as other:
        named = [f"--upstream=alpha-2={upstream.url}", f"--upstream=beta-1={other.url}"]
        server = serve("--experiment", "trial", *named, upstream=None)
        for number in range(25):
            server.chat(f"s{number}", model="alpha-2", headers={"Authorization": "Bearer own"})
    keys = [{seen.headers.get("authorization") for seen in each.seen} for each in (upstream, other)]
    assert keys == [{"Bearer own"}, {None}]


def test_an_arm_that_has_no_upstream_is_seen_to_fail(trial, serve, upstream, run):
    trial()
    run("experiment", "promote", "trial")
    server = serve("--experiment", "trial", f"--upstream=alpha-2={upstream.url}", upstream=None)
    assert server.chat("s1").status == 502
    assert server.told("s1") == [("prompt", "Hello"), ("notice", "api_error")]
    assert b'status="failed"} 1.0' in server.get("/metrics").body
