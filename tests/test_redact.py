import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldlift.redact import MASK, mask, mask_data

BODY = "Zq7xK2mV9pL4" * 3
KEY_LINES = "\n".join([BODY * 2] * 3)


@pytest.mark.parametrize(
    "prefix",
    ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "hf_", "npm_"],
)
@pytest.mark.parametrize("around", ["{}", "see {} here", '"a\\n{}"', "密钥{}是"])
def test_tokens_known_by_their_prefix(prefix, around):
    assert BODY[:12] not in mask(around.format(prefix + BODY))


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("{}", "AKIA" + "Q7XK2MV9PL4ZQ7XK"),
        ("{}", f"eyJ{BODY}.{BODY}.{BODY}"),
        ("postgres://app:{}@db.example.com/shop", "p@ss!word"),
        ("export DB_PASSWORD={}", "hunter"),
        ("AWS_SECRET_ACCESS_KEY = {}", f"{BODY}/+x"),
        ('{{"api_key": "{}"}}', "two words"),
        ('{{\\"client_secret\\":\\"{}\\"}}', BODY),
        ("password: {}", "Tr0ub4dor"),
        ("curl -H 'Authorization: Bearer {}'", BODY),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("curl -u admin:{} localhost", "hunter2"),
        ("mysql -u root -p{} shop", "hunter2"),
        ("login --password {} --verbose", "hunter2"),
        ("https://example.com/?access_token={}&page=2", BODY),
        ("my password is {}", "hunter2"),
        ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{KEY_LINES}\nab==\n"),
    ],
)
def test_secrets_known_by_their_place(template, secret):
    assert mask(template.format(secret)).replace("\n", "") == template.format(MASK)


@pytest.mark.parametrize(
    "cut", ["-----BEGIN PRIVATE KEY-----\n{}\n[…]", "[…]\n{}\n-----END PRIVATE KEY-----"]
)
def test_half_a_private_key(cut):
    assert BODY not in mask(cut.format(KEY_LINES))


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 in 123e4567-e89b-12d3-a456-426614174000",
        "token = parser.next_token()",
        "password = settings.database.password",
        "def login(password: str, token: Optional[str] = None):",
        "export API_KEY=$OPENAI_API_KEY",
        "max_tokens=4096, input_token: 123456789",
        "error: unexpected token: identifier",
        "the token is invalid, and the password is wrong.",
        "--- PASS: TestLogin (0.01s)",
        "task-management-system-overview-2026",
        "https://example.com:8080/a@b and git@example.com:a/b.git",
        "if password == other:",
    ],
)
def test_code_and_prose_survive(text):
    assert mask(text) == text


@given(
    st.lists(
        st.sampled_from(["token", "=", " ", '"', "sk-", BODY, "://a:", "@h", "password", ": ", "\n"])
    ).map("".join)
)
def test_masking_twice_changes_nothing_more(text):
    assert mask(mask(text)) == mask(text)


def test_cookies_and_numeric_passwords_are_masked():
    data = {
        "Cookie": "id=abc123",
        "password": 12345678,
        "max_token": 5,
        "run": "curl -H 'Cookie: id=abc123' x",
    }
    assert mask_data(data) == {
        "Cookie": MASK,
        "password": MASK,
        "max_token": 5,
        "run": f"curl -H 'Cookie: {MASK}' x",
    }
