"""The keys that encrypt and sign."""

import pytest
from pydantic import SecretStr

from app.config.loading import load_config
from app.config.secret_keys import Sealer, Unsealable
from app.domain.errors import StartupError

OLD, NEW = SecretStr("old-" + "5e" * 16), SecretStr("new-" + "7c" * 16)


def test_a_value_opens_only_with_its_key_purpose_and_binding():
    sealed = Sealer([OLD], "one").seal(b"plain", ["ana", "desk"])

    assert b"plain" not in sealed
    assert Sealer([NEW, OLD], "one").unseal(sealed, ["ana", "desk"]) == b"plain"
    for keys, purpose, value, binding in [
        ([NEW], "one", sealed, ["ana", "desk"]),
        ([OLD], "two", sealed, ["ana", "desk"]),
        ([OLD], "one", sealed, ["an", "adesk"]),
        ([OLD], "one", sealed[:5], ["ana", "desk"]),
    ]:
        with pytest.raises(Unsealable):
            Sealer(keys, purpose).unseal(value, binding)


def test_resealing_moves_a_value_to_the_first_key_once():
    both = Sealer([NEW, OLD], "one")
    moved = both.resealed(Sealer([OLD], "one").seal(b"plain", []), [])

    assert Sealer([NEW], "one").unseal(moved, []) == b"plain"
    assert both.resealed(moved, []) is None


def test_the_variables_key_follows_the_files_and_all_are_secrets(tmp_path, monkeypatch):
    path = tmp_path / "inquest.yaml"
    path.write_text(f"models: {{main: {{model: openai/x, api_key: k}}}}\nsecret_keys: [{NEW.get_secret_value()}]")
    monkeypatch.setenv("INQUEST_SECRET_KEY", OLD.get_secret_value() + "\n")
    config = load_config(path)
    assert config.secret_keys == (NEW, OLD)
    assert {NEW.get_secret_value(), OLD.get_secret_value()} <= config.secrets

    monkeypatch.setenv("INQUEST_SECRET_KEY", "short")
    with pytest.raises(StartupError, match="INQUEST_SECRET_KEY must be at least 32"):
        load_config(path)
