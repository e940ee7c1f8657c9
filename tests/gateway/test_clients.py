"""The real SDKs and a real agent, through the gateway."""

import json
import os
import subprocess
import sys

import anthropic
import openai
import pytest

from tests.logs import BAD
from tests.servers import Say, whole

KEY = "a-plain-secret-of-no-known-shape"
TOLD = [
    ("prompt", "List the files"),
    ("response", "Looking."),
    ("call", "lss"),
    ("result", 127),
    ("response", "It failed."),
    ("prompt", BAD),
    ("response", "Done."),
]
FAILURE = "Exit code 127\nbash: lss: command not found"
SESSION = {"X-Session-Id": "s1"}


def chat(server, stream):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, default_headers=SESSION)
    messages = [{"role": "system", "content": "Be brief."}]

    def ask(message):
        messages.append(message)
        if stream:
            with client.chat.completions.stream(model="asked-1", messages=messages) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(model="asked-1", messages=messages)
        messages.append(reply.choices[0].message.model_dump(exclude_none=True))
        return reply.choices[0].message

    call = ask({"role": "user", "content": "List the files"}).tool_calls[0]
    ask({"role": "tool", "tool_call_id": call.id, "content": FAILURE})
    return ask({"role": "user", "content": BAD}).content


def responses(server, stream, chained=False):
    client = openai.OpenAI(
        base_url=f"{server.url}/v1", api_key=KEY, default_headers={} if chained else SESSION
    )
    history, replies = [], []

    def ask(item):
        history.append(item)
        request = {"input": history}
        if chained:
            request = {"input": [item]} | ({"previous_response_id": replies[-1].id} if replies else {})
        reply = client.responses.create(model="asked-1", stream=stream, **request)
        replies.append(list(reply)[-1].response if stream else reply)
        history.extend(each.model_dump(exclude_none=True) for each in replies[-1].output)
        return replies[-1]

    call = ask({"role": "user", "content": "List the files"}).output[1]
    ask({"type": "function_call_output", "call_id": call.call_id, "output": FAILURE})
    return ask({"role": "user", "content": BAD}).output_text


def messages(server, stream):
    client = anthropic.Anthropic(base_url=server.url, api_key=KEY, default_headers=SESSION)
    history = []

    def ask(content):
        history.append({"role": "user", "content": content})
        request = {"model": "asked-1", "max_tokens": 100, "messages": history}
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
        history.append({"role": "assistant", "content": reply.content})
        return reply.content

    call = ask("List the files")[1]
    ask([{"type": "tool_result", "tool_use_id": call.id, "content": FAILURE, "is_error": True}])
    return ask(BAD)[0].text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", [chat, responses, messages])
def test_each_sdk_gets_its_arm_and_leaves_one_transcript(trial, serve, upstream, client, stream):
    status, server = trial(), serve("--experiment", "trial")
    upstream.script = [Say("Looking.", "lss"), Say("It failed.")]
    assert client(server, stream) == "Done."

    (model,) = set(upstream.models)
    session = server.session("s1")
    assert server.told("s1") == TOLD
    assert (session["models"], session["shell_calls"], session["replies"]) == ([model], 1, 1)
    assert session["tokens"] == {"input": 30, "output": 15, "cache_read": 300, "cache_write": 0}
    assert [event["labels"] for event in session["events"] if event["labels"]] == [
        ["command_error"],
        ["correction"],
    ]
    assert {arm["name"]: arm["assigned"] for arm in status()["arms"] if arm["assigned"]} == {model: 1}
    assert KEY in json.dumps(upstream.seen[0].headers)


def test_requests_that_name_only_the_last_reply_are_one_session(trial, serve, upstream, run):
    trial()
    upstream.script = [Say("Looking.", "lss"), Say("It failed.")]
    server = serve("--experiment", "trial")
    responses(server, stream=True, chained=True)
    server.stop()
    server = serve("--experiment", "trial")
    last = {"model": "asked-1", "input": BAD, "previous_response_id": f"resp_{3:016}"}
    id = server.post("/v1/responses", last).headers["X-Fieldlift-Session"]
    assert server.told(id) == [*TOLD, ("prompt", BAD), ("response", "Done.")]
    assert len(set(upstream.models)) == len(run("sessions", "--json").json) == 1


def test_the_sdks_see_an_upstream_s_error_as_it_was_and_the_key_is_not_kept(serve, upstream):
    server = serve()
    refusal = {"type": "error", "error": {"type": "rate_limit_error", "message": f"Slow down, {KEY}"}}
    upstream.script = [
        whole(refusal, 429, **{"Retry-After": "7", "anthropic-ratelimit-requests-remaining": "0"})
    ]
    client = anthropic.Anthropic(base_url=server.url, api_key=KEY, max_retries=0, default_headers=SESSION)
    with pytest.raises(anthropic.RateLimitError) as caught:
        client.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
    assert caught.value.body == refusal
    assert caught.value.response.headers["anthropic-ratelimit-requests-remaining"] == "0"
    assert caught.value.response.headers["retry-after"] == "7"
    assert server.session("s1")["events"][-1]["text"] == "429 rate_limit_error: Slow down, [key]"
    assert KEY not in server.log.read_text()


def test_mini_swe_agent_is_recorded_with_no_session_id(trial, serve, upstream, run):
    trial()
    server = serve("--experiment", "trial")
    commands = ["no-such-program", "echo fine", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
    upstream.script = [Say("Next step.", command) for command in commands]
    variables = {
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "OPENAI_API_KEY": KEY,
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    command = [sys.executable, "-m", "minisweagent", "-m", "openai/asked-1", "-t", "Say fine", "-y"]
    done = subprocess.run(
        [*command, "--exit-immediately"], env=os.environ | variables, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stderr
    server.stop()

    (row,) = run("sessions", "--json").json
    events = run("show", row["id"], "--json").json["events"]
    assert (row["human_turns"], row["shell_calls"], row["models"]) == (1, 3, list(set(upstream.models)))
    assert [each["labels"] for each in events if each["type"] == "result"] == [["command_error"], ["ok"]]
