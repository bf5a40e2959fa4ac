from dataclasses import replace

import pytest

from app.config.root import Config
from app.evaluation.runner import Trial, investigate
from app.evaluation.systems.lab import open_lab


@pytest.fixture(scope="module")
def lab():
    with open_lab() as opened:
        yield opened


@pytest.fixture(scope="module")
def trial(provider):
    return Trial(Config(models={"main": provider.model()}), "main", max_steps=10, seconds=180)


@pytest.fixture(scope="module")
def play(lab, trial, provider):
    """Scores a scripted model on a staged incident. Gives the score and the tools' results."""

    def play(incident, scene, *steps, **changes):
        script = provider.script(*steps)
        tagged = replace(incident, description=f"{incident.description} {script.ask}")
        score = investigate(lab, replace(trial, **changes), tagged, scene)
        return score, script.results() if script.requests else []

    return play
