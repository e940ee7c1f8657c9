"""Step logs with made-up secrets in every field. They are drawn from a seed, so none is in the repository."""

import json
import random
import re
import string
import textwrap
from dataclasses import dataclass
from itertools import cycle

from tests.logs import shell, step

LOWER, DIGITS, HEX = string.ascii_lowercase, string.digits, "0123456789abcdef"
ALNUM = string.ascii_letters + DIGITS
URLSAFE, BASE64 = ALNUM + "-_", ALNUM + "+/"

# A provider's prefix, and the alphabet and length of each part after it
TOKENS = {
    "OpenAI": ("sk-proj-", (URLSAFE, 156)),
    "Anthropic": ("sk-ant-api03-", (URLSAFE, 95)),
    "OpenRouter": ("sk-or-v1-", (HEX, 64)),
    "GitHub": ("ghp_", (ALNUM, 36)),
    "GitHub, fine-grained": ("github_pat_", (ALNUM, 22), ("_", 1), (ALNUM, 59)),
    "GitLab": ("glpat-", (URLSAFE, 20)),
    "AWS key id": ("AKIA", (string.ascii_uppercase + "234567", 16)),
    "AWS secret": ("", (BASE64, 40)),
    "Google": ("AIza", (URLSAFE, 35)),
    "Slack": ("xoxb-", (DIGITS, 12), ("-", 1), (DIGITS, 13), ("-", 1), (ALNUM, 24)),
    "Stripe": ("sk_live_", (ALNUM, 99)),
    "Hugging Face": ("hf_", (string.ascii_letters, 34)),
    "npm": ("npm_", (ALNUM, 36)),
    "PyPI": ("pypi-AgEIcHlwaS5vcmc", (URLSAFE, 150)),
    "SendGrid": ("SG.", (URLSAFE, 22), (".", 1), (URLSAFE, 43)),
    "Twilio": ("SK", (HEX, 32)),
    "Databricks": ("dapi", (HEX, 32)),
    "DigitalOcean": ("dop_v1_", (HEX, 64)),
    "Telegram": ("", (DIGITS, 10), (":", 1), ("A", 2), (URLSAFE, 33)),
    "Azure storage": ("", (BASE64, 86), ("=", 2)),
    "JSON web token": ("eyJhbGciOiJIUzI1NiJ9.eyJ", (ALNUM, 60), (".", 1), (URLSAFE, 43)),
    "a provider with no rule": ("acme_", (ALNUM, 40)),
}
AROUND_A_TOKEN = [
    "{}",
    "use this one: {}.",
    "export SERVICE_KEY={}",
    'client = Client("{}")',
    '{{"level": "warn", "msg": "rejected\\n{}"}}',
    "Error: invalid credential '{}' (401)",
    "| staging | `{}` |",
]
PASSWORDS = {
    "password in a URL": ["postgresql://app:{}@db.internal:5432/shop", "amqp://guest:{}@mq/"],
    "password in a flag": ["deploy --password {} --force", "mysqldump -uroot -p'{}' shop", "x --db-pass={}"],
    "password in an environment file": ["DB_HOST=db\nDB_PASSWORD={}\nDB_PORT=5432", 'SMTP_PASS="{}"'],
    "password in a connection string": ["Server=sql1;Uid=sa;Pwd={};", "jdbc:mysql://db/a?user=b&password={}"],
    "password in settings": ["db:\n  password: {}", '{{"adminPassword": "{}"}}', "<password>{}</password>"],
    "password in a sentence": ["the password is {}", "log in as admin, password: {}"],
}
OPAQUE = {
    "header": ["curl -H 'Authorization: Bearer {}' localhost", "> X-Api-Key: {}", "Cookie: sid={}; a=1"],
    "key by its name": ["DATADOG_API_KEY={}", "client_secret: '{}'", "GET /v1/items?access_token={}&n=2"],
}
PERSONAL = {
    "e-mail address": ["{}", "Author: Dev <{}>", "write to {}, please", '{{"to":["{}"]}}'],
    "phone number": ["{}", "ring {} after five", "Contact: {}."],
    "card number": ["{}", "charge {} exp 04/29", "id,card\n7,{}"],
    "IPv4 address": ["{}", "connect to {}:5432 failed", "ssh deploy@{}"],
    "IPv6 address": ["{}", "inet6 {}/64 scope global", "GET http://[{}]:8080/"],
    "home folder": ["/home/{}/shop", 'File "/Users/{}/shop/a.py", line 3', "C:\\Users\\{}\\shop"],
    "user's name elsewhere": ["projects/-Users-{}-shop/1.jsonl", "-rw-r--r-- 1 {0} {0} 220 Mar  2 a.py"],
    "the user's own pattern": ["{}", "see ticket {}."],
}
OWN_PATTERN = r"CASE-\d{9}"
PRIVATE_KEYS = ("private key", "private key in JSON")
KINDS = [*TOKENS, *PASSWORDS, *OPAQUE, *PERSONAL, *PRIVATE_KEYS]

NAMES = ("session id", "project", "person", "model", "harness", "argument's name")
TEXTS = ("prompt", "reply", "plan", "command", "failed command", "argument", "output", "error", "correction")
CUTS = ("output's first cut", "output's last cut")
FIELDS = (*NAMES, *TEXTS, *CUTS, "state", "components", "covariates")


@dataclass(frozen=True)
class Secret:
    kind: str
    field: str
    value: str  # the part that must not show
    text: str  # in its surroundings
    marker: str  # a harmless word beside it, which shows where its field goes


def shown(planted, text):
    """Those that the text gives away. Any 12 letters in a row count, in any case and with any punctuation."""
    text = squeeze(text)
    runs = _runs(text)
    values = {each: squeeze(each.value) for each in planted}
    return {each for each, value in values.items() if (_runs(value) & runs if value[11:] else value in text)}


def _runs(text):
    return {text[start : start + 12] for start in range(len(text) - 11)}


def squeeze(text):
    return re.sub(r"[^a-z0-9]", "", text.lower())


def secrets(count, seed):
    rng = random.Random(seed)
    kinds = rng.sample(KINDS * (count // len(KINDS) + 1), count)
    return [
        Secret(kind, field, *_drawn(kind, rng), "".join(rng.choices(LOWER, k=11)))
        for kind, field in zip(kinds, cycle(FIELDS))
    ]


def _drawn(kind, rng):
    def some(letters, count):
        return "".join(rng.choices(letters, k=count))

    if kind in TOKENS:
        prefix, *parts = TOKENS[kind]
        body = "".join(some(*part) for part in parts)
        return body, rng.choice(AROUND_A_TOKEN).format(prefix + body)
    if kind in PRIVATE_KEYS:
        body, name = some(BASE64, 240), rng.choice(["", "RSA ", "OPENSSH "]) + "PRIVATE KEY"
        text = "\n".join([f"-----BEGIN {name}-----", *textwrap.wrap(body, 64), f"-----END {name}-----"])
        return body, json.dumps({"pem": text}) if "JSON" in kind else text
    word = "".join(some("bdfgklmnprstvz", 1) + some("aeiou", 1) for _ in range(4))
    if kind in PASSWORDS:
        value = rng.choice(
            [word + some(DIGITS, 2), f"{word.title()}{some(DIGITS, 4)}!", some(ALNUM + "!*^_", 16)]
        )
    elif kind in OPAQUE:
        value = rng.choice([some(HEX, 32), some(ALNUM, 24)])
    else:
        value = _personal(kind, word, some, rng)
    whole = {"e-mail address": f"{value}@example.org", "the user's own pattern": f"CASE-{value}"}.get(
        kind, value
    )
    return value, rng.choice((PASSWORDS | OPAQUE | PERSONAL)[kind]).format(whole)


def _personal(kind, word, some, rng):
    if kind == "phone number":
        form = rng.choice(
            ["+1 (4##) 555-01##", "6##-555-01##", "+44 7700 900###", "+4930#######", "020 7946 0###"]
        )
        return re.sub("#", lambda _: some(DIGITS, 1), form)
    if kind == "card number":
        start = rng.choice(["41", "52", "60"]) + some(DIGITS, 13)
        total = sum(int(c) for i, digit in enumerate(start) for c in str(int(digit) * (2 - i % 2)))
        return rng.choice(["", " ", "-"]).join(textwrap.wrap(f"{start}{-total % 10}", 4))
    if kind == "IPv4 address":
        return ".".join(
            [rng.choice(["10.84", "172.20", "192.168"]), *map(str, rng.sample(range(100, 255), 2))]
        )
    if kind == "IPv6 address":
        groups = [f"{rng.randrange(2**16):x}" for _ in range(6)]
        return "2001:db8:" + ":".join(rng.choice([groups, [groups[0], "", *groups[3:]]]))
    if kind == "the user's own pattern":
        return some(DIGITS, 9)
    return f"{word}.{some(LOWER, 5)}" if kind == "e-mail address" else word


def steps(planted):
    """A session for each round of the fields: a repair, a correction that lands, and a check that passes."""
    for number, start in enumerate(range(0, len(planted), len(FIELDS))):
        each = planted[start : start + len(FIELDS)]
        yield from _session(number, {secret.field: f"{secret.marker} {secret.text}" for secret in each})


def _session(number, put):
    def saved(field):  # harvesting runs it, so a secret is only ever written to a file
        return f"cat > notes.txt <<'END'\n{put[field]}\nEND\n"

    def said(text):
        return {"model_output": {"plan": put["plan"], "text": f"{text} {put['reply']}"}}

    # One long line, which is cut after about 500 characters and about 1,500 before its end
    head, tail = "ok " * (150 + number % 17), " ok" * (475 + number % 25)
    long = f"{head}{put[CUTS[0]]} {'.. ' * 900}{put[CUTS[1]]}{tail}"
    build, arguments = saved("failed command") + "sh build.sh", {put[NAMES[-1]]: 1, "q": put["argument"]}
    lines = [
        {"user_input": f"Get the build working. {put['prompt']}"},
        shell(build, 127, f"build.sh: line 1: greet: command not found: {put['error']}"),
        shell("pip install greet", 0, "Successfully installed greet-1.0"),
        shell(build, 0, put["output"]),
        {"tool": {"name": "lookup", "arguments": arguments, "output": long}},
        said("The build works."),
        {"user_input": f"Now write a greeting to out.txt and test it. {put['prompt']}"},
        shell(saved("command") + "echo bye > out.txt"),
        said("I wrote it.")
        | {"user_feedback": f"No, that's wrong. Always use hello instead. {put['correction']}"},
        shell(saved("command") + "echo hello > out.txt"),
        shell("grep -q hello out.txt"),
        said("It now says hello.") | {"user_feedback": "That fixed it, thanks."},
        {"state": {"after": {"note": put["state"]}}, "verified": True},
    ]
    facts = {
        "user_id": put["person"],
        "project": put["project"],
        "model": put["model"],
        "harness": put["harness"],
    }
    facts |= {"components": {"prompt": put["components"]}, "covariates": {"note": put["covariates"]}}
    return [step(turn, put["session id"], **facts, **line) for turn, line in enumerate(lines)]
