"""Score a model on staged incidents."""

import argparse
import json
import logging
import math
import signal
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from app.cli.options import add_config_option
from app.config.loading import load_config
from app.domain.errors import StartupError
from app.evaluation import report
from app.evaluation.incident import Incident
from app.evaluation.incidents import INCIDENTS
from app.evaluation.runner import Trial, run_incident
from app.evaluation.scoring import Result
from app.evaluation.systems.lab import open_lab


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("incidents", nargs="*", metavar="INCIDENT", help="names or globs; default: all")
    add_config_option(parser)
    parser.add_argument("--model", metavar="NAME", help="one of the config's models; default: the first")
    parser.add_argument("--max-steps", type=int, default=20, metavar="N", help="for each incident; default: 20")
    parser.add_argument("--time-limit", type=float, default=600, metavar="SECONDS", help="for each; default: 600")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="runs of each incident; default: 1")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores, calls and answers here")
    parser.add_argument("--list", action="store_true", help="list the incidents and run none")


def run(args: argparse.Namespace) -> int:
    """Exits with 0 if every incident whose programs are installed was scored, however poorly."""
    incidents = _chosen(args.incidents)
    if args.list:
        for incident in incidents:
            print(f"{incident.name:<22} {incident.title}" + (f" ({incident.trap})" if incident.trap else ""))
        return 0
    trial = _trial(args)
    # However the run is ended, it stops its servers and removes their data.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    # The table says how each turn ended.
    logging.getLogger("app.turns.engine.observing").setLevel(logging.ERROR)
    results: list[Result] = []
    _save(args.json, trial, results)
    print(report.HEADER, flush=True)
    with open_lab() as lab:
        # Round by round, so that an interrupted run has tried each incident about as often.
        for incident in (incident for _ in range(args.repeat) for incident in incidents):
            results.append(result := run_incident(lab, trial, incident))
            _save(args.json, trial, results)
            print(report.row(result), flush=True)
    print(f"\n{report.summary(trial.model, results)}")
    return 0 if {result.status for result in results} - {"not_run"} == {"ran"} else 1


def _chosen(globs: Sequence[str]) -> list[Incident]:
    names = [incident.name for incident in INCIDENTS]
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in names):
            raise StartupError(f"No incident matches {glob!r}. There are: {', '.join(names)}")
    return [incident for incident in INCIDENTS if any(fnmatchcase(incident.name, glob) for glob in globs or "*")]


def _trial(args: argparse.Namespace) -> Trial:
    if min(args.max_steps, args.repeat) < 1 or not 0 < args.time_limit < math.inf:
        raise StartupError("--max-steps, --repeat and --time-limit must be positive numbers")
    config = load_config(args.config)
    model = args.model or next(iter(config.models))
    if model not in config.models:
        raise StartupError(f"--model: {model!r} is not one of {', '.join(config.models)}")
    return Trial(config, model, args.max_steps, args.time_limit)


def _save(path: Path | None, trial: Trial, results: Sequence[Result]) -> None:
    """Called after each incident, so that an interrupted run keeps what it has."""
    if path is None:
        return
    document = {
        "model": trial.source.models[trial.model].model,
        "max_steps": trial.max_steps,
        "time_limit_seconds": trial.seconds,
        "results": [result.model_dump(mode="json") for result in results],
    }
    try:
        path.write_text(json.dumps(document, indent=2) + "\n")
    except OSError as error:
        raise StartupError(f"Cannot write {path}: {error.strerror}") from None
