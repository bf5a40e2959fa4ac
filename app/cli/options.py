"""The options that several subcommands share."""

import argparse
import os
from pathlib import Path


def add_config_option(parser: argparse.ArgumentParser) -> None:
    default = os.environ.get("INQUEST_CONFIG") or None
    parser.add_argument("--config", type=Path, default=default, metavar="FILE", help="default: $INQUEST_CONFIG")
