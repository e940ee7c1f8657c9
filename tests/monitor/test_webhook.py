import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sqlalchemy as sa

from fieldlift.errors import InputError
from fieldlift.monitor import webhook
from fieldlift.monitor.alerts import Alert, raise_alert
from fieldlift.store import Store, schema

SECRET = "T0PS3CRET"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.paths.append(self.path)
        self.server.answer(self)

    def reply(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.posts, server.paths, server.answer = [], [], lambda request: request.reply(200)
        server.url = f"http://127.0.0.1:{server.server_port}/hook/{SECRET}?a=1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def alert(store, key="a", kind="shift", age=0, text="Shell failures rose.", **fields):
    with store.writing() as db:
        raise_alert(db, Alert(key, kind, time.time() - age, text, **fields))


def make_due(store):
    """Returns how long the alert still had to wait."""
    with store.writing() as db:
        due = db.scalar(sa.select(sa.func.max(schema.alerts.c.due)))
        db.execute(sa.update(schema.alerts).where(schema.alerts.c.due > 0).values(due=0))
    return due - time.time()


def test_an_alert_is_posted_once_with_links_to_its_sessions(work, hook):
    alert(work.store, sessions=["a/b|c>"], details={"after": 0.06})
    assert [webhook.deliver(work.store, hook.url, "http://127.0.0.1:8080/") for _ in range(2)] == [1, 0]
    (post,) = hook.posts
    assert (
        post["text"]
        == "Shell failures rose.\nSessions: <http://127.0.0.1:8080/sessions/a%2Fb%7Cc%3E|a/b|c&gt;>"
    )
    assert post["alert"]["details"] == {"after": 0.06}
    assert hook.paths == [f"/hook/{SECRET}?a=1"]


def test_names_from_logs_cannot_ping_link_or_leak(work, hook):
    name = "<!channel> @here <https://evil.example|x> evil.example ana@shop.example sk-" + "A1" * 15
    alert(
        work.store, text=f"The model {name}.", sessions=["bo@shop.example"], details={"cause": {"name": name}}
    )
    webhook.deliver(work.store, hook.url, "http://127.0.0.1:8080")
    (post,) = hook.posts
    assert not [part for part in ("<", ">", "@here", "://", "evil.example") if part in post["text"]]
    assert not [part for part in ("shop.example", "A1A1") if part in json.dumps(post)]


def test_failures_are_retried_ever_later_also_after_a_restart(work, hook):
    alert(work.store)
    hook.answer, waits = lambda request: request.reply(500), []
    for _ in range(3):
        with Store(work.location) as restarted:
            assert webhook.deliver(restarted, hook.url) == webhook.deliver(restarted, hook.url) == 0
        waits.append(make_due(work.store))
    assert waits == pytest.approx([30, 60, 120], abs=14)
    assert (len(hook.posts), work.store.setting(webhook.PROBLEM)) == (3, "it answered with status 500")
    hook.answer = lambda request: request.reply(204)
    assert (webhook.deliver(work.store, hook.url), webhook.waiting(work.store)) == (1, 0)
    assert SECRET.encode() not in work.stored_bytes()


def test_a_request_to_wait_is_honoured(work, hook):
    alert(work.store)
    hook.answer = lambda request: request.reply(429, Retry_After="900")
    webhook.deliver(work.store, hook.url)
    assert make_due(work.store) == pytest.approx(900, abs=60)


def test_a_redirect_is_not_followed(work, hook):
    alert(work.store)
    hook.answer = lambda request: request.reply(307, Location="/elsewhere")
    assert (webhook.deliver(work.store, hook.url), len(hook.paths)) == (0, 1)


def test_a_refused_alert_holds_up_no_other(work, hook):
    alert(work.store, "refused", age=10)
    alert(work.store, "fine")
    hook.answer = lambda request: request.reply(200 if hook.posts[-1]["alert"]["key"] == "fine" else 400)
    webhook.deliver(work.store, hook.url)
    make_due(work.store)
    assert webhook.deliver(work.store, hook.url) == 1


def test_a_new_webhook_gets_only_news_and_shifts_first(work, hook):
    alert(work.store, "old shift", age=2 * 86_400)
    alert(work.store, "old hand-over", "handover", age=7200)
    alert(work.store, "hand-over", "handover", age=60)
    alert(work.store, "shift")
    webhook.deliver(work.store, hook.url)
    assert [post["alert"]["key"] for post in hook.posts] == ["shift", "hand-over"]


def test_others_can_write_during_a_post_and_do_not_repeat_it(work, hook):
    def meanwhile(request):
        with Store(work.location) as other:
            other.remember("written", str(webhook.deliver(other, hook.url)))
        request.reply(200)

    alert(work.store)
    hook.answer = meanwhile
    assert (webhook.deliver(work.store, hook.url), work.store.setting("written"), len(hook.posts)) == (
        1,
        "0",
        1,
    )


def test_an_answer_that_never_ends_is_cut_off(work, hook, monkeypatch):
    def drip(request):
        with suppress(OSError):
            while request.wfile.write(b"H"):
                time.sleep(0.02)

    monkeypatch.setattr(webhook, "_PATIENCE", 0.3)
    alert(work.store)
    hook.answer = drip
    assert (webhook.deliver(work.store, hook.url), webhook.waiting(work.store)) == (0, 1)


@pytest.mark.parametrize(
    "start",
    [
        "",
        "file:///",
        "http:///",
        "http://a b/",
        "http://[/",
        "http://a:x/",
        "http://u:p@a/",
        "http://a..b/",
        "http://a/\r\n",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(start):
    with pytest.raises(InputError, match="webhook") as error:
        webhook.checked(start + SECRET)
    assert SECRET not in str(error.value)


def test_the_command_posts_from_cron_and_reports_a_webhook_that_is_down(run, work, hook, monkeypatch):
    alert(work.store)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/{SECRET}"
        result = run("monitor", "--store", work.location, "--webhook", url)
    assert "could not be reached" in result.err
    make_due(work.store)
    monkeypatch.setenv("FIELDLIFT_WEBHOOK", hook.url)
    assert run("monitor", "--store", work.location, "--json").json["delivered"] == 1
    assert SECRET not in result.text + run("monitor", "--help").text
