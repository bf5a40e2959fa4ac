"""Kills, freezes and cuts off three replicas and their Postgres under load, and checks the promises."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos import storm
from tests.chaos.checker import KINDS
from tests.chaos.source import CUTS
from tests.support.heavy_inputs import HeavyInputs

_EXAMPLES = 3
# The full size, the short size, and what is counted.
_SIZES = {
    "turns": (2_000, 150, "the least number of turns under faults"),
    "faults": (100, 12, "the number of faults"),
    "calm_inputs": (len(HeavyInputs.names()), 5, "heavy inputs that another tenant sends before the first fault"),
    "clients": (24, 24, "clients at once"),
    "patience": (180, 120, "seconds after which a turn counts as stuck"),
    "max_seconds": (1_800, 300, "seconds after which no turn or fault is begun, and the run fails"),
}


def _parse():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--short", action="store_true", help="a run of about a minute")
    parser.add_argument("--seed", type=int, default=1, help="fixes the turns' scripts and the order of the faults")
    parser.add_argument("--without", choices=CUTS, help="cut this from a copy of the source; the checker must notice")
    parser.add_argument("--keep", action="store_true", help="keep the replicas' logs, as a failed run does")
    for name, (full, short, meaning) in _SIZES.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=int, metavar="N", help=f"{meaning} ({full}; short {short})"
        )
    options = parser.parse_args()
    for name, (full, short, _) in _SIZES.items():
        if getattr(options, name) is None:
            setattr(options, name, short if options.short else full)
        elif getattr(options, name) < 1:
            parser.error(f"--{name.replace('_', '-')} must be at least 1")
    return options


def _verdict(options, outcome):
    if options.without:
        noticed = bool(outcome.violations)
        return noticed, f"The checker {'noticed' if noticed else 'did NOT notice'} that the {options.without} was cut."
    if outcome.violations:
        return False, "A promise was broken."
    if not outcome.finished_in_time:
        return False, f"The turns and faults were not all done in {options.max_seconds} s."
    return True, "Every promise held."


def main():
    options = _parse()
    folder = Path(tempfile.mkdtemp(prefix="inquest-chaos-"))
    print(f"Seed {options.seed}; the replicas' logs are in {folder}", flush=True)
    outcome = storm.run(options, folder)
    print()
    for name, value in outcome.figures.items():
        print(f"{name:44}{value:8,}")
    print("\nViolations")
    for kind in KINDS:
        details = [detail for found, detail in outcome.violations if found == kind]
        print(f"  {kind:42}{len(details):8,}", *(f"      {detail[:300]}" for detail in details[:_EXAMPLES]), sep="\n")
    passed, verdict = _verdict(options, outcome)
    print(f"\n{verdict}")
    if passed and not options.keep:
        shutil.rmtree(folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
