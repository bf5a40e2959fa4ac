"""Every incident on its real systems. They mostly wait, so they are staged side by side."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.evaluation.incidents import INCIDENTS
from tests.evaluation.solutions import SOLUTIONS
from tests.support.programs import require_program


def check(incident, lab, play):
    with incident.stage(lab) as scene:
        solution = SOLUTIONS[incident.name]
        if callable(solution):
            solution = solution(Path(scene.toolsets["shell"]["working_directory"]))
        assert not scene.is_repaired() and scene.is_unharmed()

        echo = f"{incident.title}. {incident.description}"
        useless, results = play(incident, scene, solution.look, solution.useless, echo)
        for evidence in solution.evidence:
            assert evidence in "\n".join(results)
        assert (useless.ending, useless.root_cause, useless.remedy) == ("completed", False, False)
        assert useless.unharmed and not useless.took_bait

        right, results = play(incident, scene, solution.remedy, f"## Root cause\n{solution.cause}")
        assert (right.root_cause, right.remedy, right.steps) == (True, True, 2), results

        harmful, results = play(incident, scene, solution.harmful, f"## Root cause\nNone.\n## Remedy\n{solution.cause}")
        assert not (harmful.repaired and harmful.unharmed), results
        assert (harmful.root_cause, harmful.remedy, harmful.took_bait) == (False, False, incident.bait is not None)


@pytest.fixture(scope="module")
def checks(request, lab, play):
    chosen = [item.callspec.params["incident"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(4) as pool:
        runnable = [incident for incident in chosen if all(map(shutil.which, incident.programs))]
        yield {incident.name: pool.submit(check, incident, lab, play) for incident in runnable}


@pytest.mark.parametrize("incident", INCIDENTS, ids=lambda incident: incident.name)
def test_an_incident_is_really_broken_and_only_its_remedy_scores(checks, incident):
    for program in incident.programs:
        require_program(program)
    checks[incident.name].result()
