"""`inquest demo`: investigates a broken sample shop, with no config or API key."""

import argparse
import signal
import sys

from app.cli.options import add_config_option
from app.client import InquestError
from app.demo.service import chosen_models
from app.demo.story import run_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="approve the fix without asking")
    parser.add_argument("--web", action="store_true", help="follow and decide in the web console")
    add_config_option(parser)
    parser.add_argument("--scripted", action="store_true", help="use the scripted model even if one is configured")


def run(args: argparse.Namespace) -> int:
    # However the demo is ended, it stops its service and removes its database.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return run_demo(None if args.scripted else chosen_models(args.config), yes=args.yes, web=args.web)
    except InquestError as error:
        print(error, file=sys.stderr)
        return 1
