import pytest

from app.config.loading import load_config
from tests.support.toolsets import own, write_config

VALUE = "v4lue-0f3a9c77"


def http(url="http://shop.test", **keys):
    return own({"http": {"url": url, **keys}})


def command(text, **keys):
    return own({"command": text}, **keys)


def stdio(**keys):
    return {"mcp_servers": {"a": {"config": {"command": "server", **keys}}}}


@pytest.fixture
def secrets(tmp_path, monkeypatch):
    def load(sections, name="X", value=VALUE):
        monkeypatch.setenv(name, value)
        return load_config(write_config(tmp_path, **sections)).secrets

    return load


@pytest.mark.parametrize(
    "sections",
    [
        {"models": {"m": {"model": "openai/a", "api_key": VALUE}}},
        {"models": {"m": {"model": "openai/a", "api_key": "prefix-{{ env.X }}"}}},
        {"auth": {"keys": [{"name": "a", "key": "{{ env.X }}-and-some-more", "roles": ["ask"]}]}},
        {"toolsets": {"prometheus": {"url": "http://p.test", "headers": {"Authorization": f"Bearer {VALUE}"}}}},
        {"models": {"m": {"model": "openai/a", "extra_headers": {"Authorization": f"Bearer {VALUE}"}}}},
        {"models": {"m": {"model": "bedrock/a", "settings": {"aws_secret_access_key": VALUE}}}},
        {"toolsets": {"postgres": {"url": "postgres://me:{{ env.X }}@db.test/shop"}}},
        {"toolsets": {"shell": {"env": {"PGPASSWORD": "{{ env.X }}"}}}},
        http(headers={"X-Anything": "a {{ env['X'] | trim }}"}),
        http(headers={"Authorization": f"Bearer {VALUE}"}),
        http("http://shop.test/?apiKey={{ env.X }}"),
        http(f"http://me:{VALUE}@shop.test/"),
        http("http://{{ env.USER | default('me') }}:{{ env.X }}@shop.test/"),
        http(fixed={"routing_key": "{{ env.X }}"}),
        command('curl -H "X-Anything: $X" shop.test'),
        command("curl -H 'Authorization: Bearer {{ env.X }}' shop.test"),
        command("curl -u me:${X} shop.test"),
        command("login --password $X"),
        command("login --password $A", env={"A": "{{ env.X }}"}),
        command("login --password {{ config.a }}", config={"a": "{{ env.X }}"}),
        http(fixed={"a": "{{ env.X }}"}, headers={"B": "{{ a }}"}),
        command('TOKEN="$X" deploy'),
        command("true", env={"GH_TOKEN": "{{ env.X }}"}),
        command("true", prerequisites=[{"command": "login --token=$X"}]),
        stdio(env={"API_KEY": "{{ env.X }}"}),
        stdio(env={"API_KEY": VALUE}),
        stdio(args=["--api-key", "{{ env.X }}"]),
        {"mcp_servers": {"a": {"url": "http://m.test", "config": {"headers": {"A": "{{ env.X }}"}}}}},
    ],
)
def test_a_value_is_secret_by_where_it_goes(secrets, sections):
    assert VALUE in secrets(sections)


@pytest.mark.parametrize("name", ["SLAB_API_KEY", "ARGOCD_AUTH_TOKEN", "PGPASSWORD", "GITHUB_PAT", "clientSecret"])
def test_a_value_is_secret_by_its_name(secrets, name):
    assert VALUE in secrets(command(f"tool ${name}"), name)
    assert VALUE in secrets(command("tool", prerequisites=[{"env": [name]}]), name)


@pytest.mark.parametrize(
    ("sections", "name"),
    [
        (command("kubectl -n $NAMESPACE get pods"), "NAMESPACE"),
        (command("ssh -i $SSH_KEY_FILE host"), "SSH_KEY_FILE"),
        (command("curl -H 'A: b' $X"), "X"),
        (command("journalctl -u $X; df -H $X"), "X"),
        (command("echo $PWD"), "PWD"),
        (command("true"), "UNUSED_TOKEN"),
        (http("http://shop.test/{{ env.X }}?region={{ env.X }}"), "X"),
        ({"auth": {"keys": [{"name": "{{ env.X }}", "key": "k" * 32, "roles": ["ask"]}]}}, "X"),
        ({"models": {"m": {"model": "openai/{{ env.X }}"}}}, "X"),
    ],
)
def test_other_values_stay_readable(secrets, sections, name):
    assert VALUE not in secrets(sections, name)


def test_of_a_url_only_the_credentials_are_secret(secrets):
    found = secrets(command("psql $DATABASE_URL"), "DATABASE_URL", "postgres://me:p%40ssword@db.test/shop")
    assert found == {"p%40ssword", "p@ssword"}


def test_a_port_is_not_taken_for_a_password(secrets):
    assert not secrets(http("http://shop.test:{{ env.X }}/"), value="8080")


def test_the_databases_password_is_secret(secrets):
    assert VALUE in secrets({}, "INQUEST_DATABASE_URL", f"postgres://me:{VALUE}@db.test/inquest")
