"""Lets `python -m app.cli` stand for `inquest`."""

import sys

from app.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
