import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given
from hypothesis import strategies as st

from app.redaction.capping import JOURNAL_CHARS
from app.redaction.hygiene import clean
from app.redaction.redactor import Redactor, without_credentials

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
        ("Data\n====\nDB_PASSWORD:\n----\n{}\n\nDB_HOST:\n----\ndb\n", "sword fish"),
        ("token:\n----\n{}\n\nBinaryData", RANDOM),
        ("db.yaml: 'user: shop\n\n  password: ''{}''\n\n  '", "swordfish"),
        ("password: '{}'\n", "it''s mine"),
        ("password: |\n  {}\nport: 1", "first line\n  second"),
        (r'"db:\n  password: >-\n    {}\n  port: 1"', "swordfish"),
        ("password:\n  {}\nport: 1", "hunter22"),
        ("password: {} # rotated in May", "correct horse battery"),
        ("DB_PASSWORD={}\n", "ab;cd,e'f"),
        ("Server=db;Password={};User Id=app", "(hunter2"),
        ("<db><password>{}</password></db>", "sword fish"),
        ("<password><![CDATA[{}]]></password>", "swordfish"),
        ('<add key="DbPassword" value="{}"/>', "swordfish"),
        ("<name>db.password</name>\n  <value>{}</value>", "swordfish"),
        ('{{"Name": "/prod/password", "Type": "SecureString", "Value": "{}"}}', "swordfish"),
        ("EnvVar{{Name:DB_PASSWORD,Value:{},ValueFrom:nil,}}", "swordfish"),
        ("- value: {}\n  name: DB_PASSWORD\n- value: db\n  name: DB_HOST", "swordfish"),
        ("Key         Value\npassword    {}\nuser        app", "hunter22"),
        ("| db_password | {} |", "hunter22"),
        (" id | password | role\n----+----------+-----\n  1 | {} | admin\n(1 row)", "swordfish"),
        ("user,api_key,note\nann,{},new", '"a,b"'),
        ("password\n{}", "swordfish"),
        ("machine db login app password {} port 1", "Zq7vK2mXp9Lw"),
        (r'{{"text": "DB_PASSWORD:\n----\n{}\n\nDB_HOST:\n----\ndb"}}', "sword fish"),
        ('password = """{}"""', "swordfish"),
        ("password: &shared {}", "swordfish"),
        ("- name: DB_PASSWORD\n  value: >-\n    {}\n- name: PORT", "swordfish"),
        ("**Password**: `{}`", "hunter2"),
        ("jwt:\n  secret: {}\n", "MyVeryOwnSigningPhrase"),
        ("dbPass: {}", "hunter2"),
        ("DB_PW={}", "hunter2"),
        ("Password for app: {}", "Zq7vK2mXp9Lw"),
        ("requirepass {}", "swordfish"),
        ("ENV DB_PASSWORD {}", "hunter22"),
        ("define('DB_PASSWORD', '{}');", "Zq7vK2mXp9Lw"),
        ("ALTER ROLE app WITH PASSWORD '{}';", "swordfish"),
        ("CREATE USER app IDENTIFIED BY '{}';", "swordfish"),
        ('["--db-password", "{}", "--verbose"]', "swordfish"),
        ("args:\n  - --password\n  - {}\n  - --verbose", "swordfish"),
        ("curl -s -u ann:{} http://shop", "swordfish"),
        ("mysqldump -u app -p{} shop", "swordfish"),
        ("redis-cli -h cache -a {} ping", "swordfish"),
        ("Settings(password=b'{}')", "swordfish"),
        ('os.environ["DB_PASSWORD"] = "{}"', "swordfish"),
        ("{{&quot;password&quot;:&quot;{}&quot;}}", "swordfish"),
        ("DB_PASSWORD_PROD={}", "Zq7vK2mXp9Lw"),
        ("ENCRYPTION_KEY={}", "0123456789abcdef0123"),
        ('{{"auths": {{"r": {{"auth": "{}"}}}}}}', "YWRtaW46aHVudGVyMg=="),
        ("12:00:01 INFO generated password: {}", "swordfish"),
        ("login failed with password: {}", "swordfish"),
        ("cannot use password: {} rejected", "hunter2:"),
        ("cannot use password: {}", "qZvKmXpLwTnBrYcD"),
        ("cannot parse postgres://app:{}@db/shop", "Zq7v/K2mX"),
        ("dial app:{}@tcp(db:3306)/shop", "p@ss"),
        ("cloning https://{}@git.example/shop", RANDOM),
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
        "failed to fetch secret: AccessDeniedException: not authorized",
        "fetch access_token: x509: certificate has expired",
        "get client_secret: AADSTS7000215: bad value",
        "renew refresh_token: invalid_grant",
        "read api_key: ECONNREFUSED",
        "client_secret: invalid_client\nread password: open /x: no such file",
        "get access_token: HTTP/1.1 503\nget password: vault.internal:8200: timeout\ninvalid password: 28P01",
        "failed to get secret: SecretsManagerV2Exception",
        "check api_key: 401 Unauthorized",
        "loading password: java.lang.IllegalStateException",
        "check password: ORA-01017: logon denied",
        "cannot load password: psycopg2.OperationalError",
        'failed to get password: Get "https://vault:8200/v1": dial tcp: i/o timeout',
        "describe secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf",
        "refreshing token: ServiceUnavailableTemporarily",
        "GITHUB_TOKEN: not set\npassword: permission denied",
        '{"errors": {"password": "must be at least 8 characters"}}',
        "Access denied for user 'app' (using password: YES)",
        "error: --password is required",
        'client = Shop(api_key=os.environ["SHOP_KEY"], password=getenv("PW"))\n{"password": {"type": "string"}}',
        "PASSWORD_MIN_LENGTH=12 token_endpoint=https://id.example/oauth2/token secretName: Tls2024Cert9x",
        "NAME   TYPE   AGE\ndb-password   Opaque   5d\napi-key   12d3h45m\nreset-password-7d9f8b6c5-x2x9z   1/1",
        "password:\n  secretKeyRef:\n    name: db2-main",
        "DB_HOST:\n----\ndb1.internal\n\nsecret:\n----\ndb-credentials",
        'columns: ["password", "address2"]\nrotated secret 4bf92f3577b34da6a3ce929d0e0e4736',
        "- name: PORT\n  value: abc123\n- name: DB_PASSWORD\n  valueFrom: {}",
        "mysql -u app -p shop; curl http://shop:8080/a:b@c",
        "name | type\nid | integer\npassword | text\nemail | text",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_structure_loses_its_credentials_before_a_part_is_taken_from_its_name():
    def pod(value):
        env = [{"name": "DB_PASSWORD", "value": value}, {"name": "DB_HOST", "value": "db"}]
        return {"env": env, "args": ["--password", value, "shop"], "data": {"api-key": value, "a": f"pwd;pwd={value}"}}

    assert without_credentials(pod("swordfish")) == pod("[REDACTED]")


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
    *("password: ", "password ", "token:", 'token="', "password>", "password: |\n ", "secret:\n----\n"),
    *("a,password\n", "a|", "curl ", "value: ", "a:@tcp", "''", "password:'"),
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
