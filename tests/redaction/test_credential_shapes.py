import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given
from hypothesis import strategies as st

from app.redaction.capping import JOURNAL_CHARS
from app.redaction.hygiene import clean
from app.redaction.redactor import Redactor

redact = Redactor([]).result
# Joined at run time, so that secret scanners find nothing in this file.
RANDOM = "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1C2"
JWT = ".".join(
    base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (b'{"alg":"RS256"}', b'{"sub":"a"}', b"s" * 40)
)


@pytest.mark.parametrize(
    ("context", "credential"),
    [
        ("key {} was used", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("aws_secret_access_key = {}", "wJalr/" + RANDOM),
        ('"SecretAccessKey": "{}",', "wJalr/" + RANDOM),
        ("maps?k={}&q=1", "AIza" + RANDOM[:35]),
        ("got {}", "ya29." + RANDOM),
        ("AccountName=shop;AccountKey={};EndpointSuffix=x", RANDOM + "=="),
        ("blob?sv=2024&sig={}&se=1", RANDOM + "%3D"),
        ("cloning with {}.", "ghp_" + RANDOM),
        ("{}", "github_pat_" + RANDOM),
        ("{}", "glpat-" + RANDOM),
        ("{}", "xoxb-1234-" + RANDOM),
        ("Incorrect key: {}", "sk-proj-" + RANDOM),
        ("{}", "sk_live_" + RANDOM),
        ("https://hooks.slack.com/services/{}", "T000/B000/" + RANDOM),
        (r'"line\n{}\n"', JWT),
        ("sent Bearer {} twice", RANDOM),
        ('{{"Authorization": ["Basic {}"]}}', "YWRtaW46aHVudGVyMg=="),
        ("authorization: token {}", "abc123xyz"),
        ("Set-Cookie: {}\nServer: x", "sid=31d4d96e407aad42; HttpOnly"),
        ("postgres://app:{}@db:5432/shop", "p@ss#w0rd"),
        ("redis://:{}@cache", "hunter2"),
        ("host=db password={} dbname=shop", "hunter2"),
        ("DB_PASSWORD={}\nDB_HOST=db", "swordfish"),
        ("GITHUB_TOKEN={}", "abc123"),
        ("database:\n  password: {}\n  port: 1", "swordfish"),
        ('{{"password":"{}","user":"a"}}', r"two \" words"),
        (r'"{{\"apiKey\": \"{}\"}}"', "abc123"),
        ("login failed with password: {} for ann", "hunter2"),
        ("- name: DB_PASSWORD\n  value: {}\n", "swordfish"),
        ('{{"name":"STRIPE_SECRET","value":"{}"}}', "abc123"),
        ("mysql --password {} shop", "hunter2"),
        ("GET /v1?access_token={}&page=2", "abc123"),
        ("X-Api-Key: {}", RANDOM),
        ("token: {}", RANDOM),
        ("İİ password={}", "hunter2"),
    ],
)
def test_a_credential_is_hidden_and_its_context_kept(context, credential):
    assert redact(context.format(credential)) == context.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        'FATAL: password authentication failed for user "app"',
        "cannot read password: permission denied",
        "error checking the password: timeout",
        "invalid token: expired at 12:00",
        "SyntaxError: Unexpected token: '}'",
        'failed to get secret: secrets "db-credentials" not found',
        "secret: checkout-db-credentials-7d9f8b6c5\nsecretName: tls-2024",
        "DB_PASSWORD:  <set to the key 'password' in secret 'db'>  Optional: false",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password\n      name: db",
        "automountServiceAccountToken: true\nPASSWORD_FILE=/run/secrets/db\nPWD=/srv/app",
        '{"password": null, "api_key": "", "token": "***", "max_tokens": 4096}',
        "password=${DB_PASSWORD} api_key=$API_KEY postgres://app:${PW}@db",
        f'{{"NextToken": "{RANDOM}", "next_page_token": "{RANDOM}"}}',
        'WWW-Authenticate: Bearer realm="api", Bearer token is missing',
        "Authorization: Bearer token required",
        "pod/sk-learn-inference-worker-7d9f8b6c5-x2x9z disk-pressure task-0123456789abcdef0123456789",
        "docker-pullable://nginx:1.25@sha256:0d17b565c37bcbd895e9d92315a05c1c3c9a29f762b011a10c54a66cd53c9b31",
        "http://shop:8080?email=ann@example.com http://[::1]:80/a@b ssh://git@host:22/repo",
        "trace 4bf92f3577b34da6a3ce929d0e0e4736 commit 9fceb02d0ae598e95dc970b74767f19372d61af8 asia-east1",
        "expected a -----BEGIN PRIVATE KEY----- header, found none",
        f"-----BEGIN CERTIFICATE-----\n{RANDOM * 2}\n-----END CERTIFICATE-----",
        "tests passed: 12, bypass=true, KeyError: 'eur', cache key=orders:17",
        "if password == expected: SELECT 1 WHERE password = $1",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.fixture(scope="module", params=["PKCS8", "TraditionalOpenSSL", "OpenSSH"])
def pem(request):
    key = rsa.generate_private_key(65537, 1024) if request.param == "PKCS8" else ec.generate_private_key(ec.SECP256R1())
    layout = getattr(serialization.PrivateFormat, request.param)
    return key.private_bytes(serialization.Encoding.PEM, layout, serialization.NoEncryption()).decode()


@pytest.mark.parametrize(
    "write",
    [
        str,
        json.dumps,
        lambda pem: "".join(f"12:00:01 INFO {line}\n" for line in pem.splitlines()),
        lambda pem: pem.replace("\n", "\n    "),
        lambda pem: pem[:150],
        lambda pem: pem[90:],
    ],
    ids=["plain", "json", "logged", "indented", "without its end", "without its beginning"],
)
def test_a_private_key_is_hidden(pem, write):
    result = redact(f"before\n{write(pem)}\nand after")
    assert result.startswith("before\n") and result.endswith("\nand after")
    body = "".join(pem.splitlines()[1:-1])
    assert not [at for at in range(len(body) - 16) if body[at : at + 16] in result]


def test_a_private_key_in_base64_is_hidden(pem):
    assert redact(f"tls.key: {base64.b64encode(pem.encode()).decode()}\n") == "tls.key: [REDACTED]\n"


PIECES = [
    *(
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
        "://a:",
        "eyJ",
        "sk-",
        "password",
        "token=",
        "Bearer ",
    ),
    *("cookie:", "authorization: ", "A" * 64 + "\n", "\n[... 1 bytes omitted ...]\n", "\x1b]", "\x1b[", "\\n", "\\"),
    *('"', " ", "\n", "@", ".", "=", "a", "s3cr", "key"),
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_a_clean_result_with_no_secret(text):
    result = Redactor(["s3cr3t-value"]).result(f"{text}s3cr3t-value{text}")
    assert result == clean(result) and "3t-value" not in result


@pytest.mark.parametrize("piece", PIECES)
def test_a_full_result_of_near_misses_is_got_through(piece):
    """A pattern that backtracked over these would not finish."""
    lead = 'PRIVATE KEY password="'
    assert len(Redactor(["s3cr3t-value"]).result(lead + piece * (JOURNAL_CHARS // len(piece)))) <= JOURNAL_CHARS
