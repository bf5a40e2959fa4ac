from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from app.config.investigations import StormConfig
from app.config.loading import load_config
from app.config.root import Config

ROOT = Path(__file__).parents[2]


def documented(page):
    fences = [token for token in MarkdownIt().parse((ROOT / "docs" / page).read_text()) if token.info == "yaml"]
    return Config(models={"small": {"model": "openai/any"}}, **yaml.safe_load(fences[-1].content))


def test_the_manuals_settings_are_valid_and_its_defaults_are_true():
    assert documented("how-to/investigations.md").runbooks[0].name == "shop-team"
    assert documented("reference/investigations.md").runbooks[0].name == "shop-pages"
    assert documented("reference/alerts.md").alerts.storm == StormConfig()


@pytest.mark.parametrize("url", [None, "http://127.0.0.1:1234"])
def test_the_evaluation_example_loads(monkeypatch, url):
    monkeypatch.delenv("OLLAMA_URL", raising=False)
    if url:
        monkeypatch.setenv("OLLAMA_URL", url)
    (model,) = load_config(ROOT / "examples/evaluation/inquest.yaml").models.values()
    assert model.api_base == f"{url or 'http://127.0.0.1:11434'}/v1"
