"""`inquest runner`: offers the toolsets of a file to a service that it dials out to."""

import argparse
import asyncio
import os
import signal
from pathlib import Path

import aiohttp
from yarl import URL

from app.cli.options import add_config_option
from app.config.access import KEY_VARIABLE
from app.config.addresses import web_url
from app.config.loading import load_runner_config
from app.config.watching import ConfigSource
from app.domain.errors import StartupError
from app.redaction.redactor import Redactor
from app.runners.link import Link
from app.runners.runner import Runner
from app.runners.stations import Stations
from app.telemetry.logs import configure_logs
from app.toolsets.http_client import trusting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", default=os.environ.get("INQUEST_URL"), help="the service (default: $INQUEST_URL)")
    add_config_option(parser)
    parser.add_argument("--ca-file", type=Path, metavar="FILE", help="trust this authority for the service's TLS")
    parser.add_argument("--grace", type=float, default=60, metavar="SECONDS", help="for running calls, after SIGTERM")


def run(args: argparse.Namespace) -> int:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (args.url and args.config and key):
        raise StartupError(f"A runner needs --url, --config, and a key of the role `runner` in {KEY_VARIABLE}")
    try:
        url = web_url(args.url)
    except ValueError as error:
        raise StartupError(f"--url: {error}") from None
    if url.user or url.password:
        raise StartupError(f"--url: give no credentials here; the key goes in {KEY_VARIABLE}")
    asyncio.run(_run(args, url, key))
    return 0


async def _run(args: argparse.Namespace, url: URL, key: str) -> None:
    source = ConfigSource(args.config, load_runner_config)
    config = await asyncio.to_thread(source.read)
    configure_logs(config.telemetry, Redactor(config.secrets).hide)
    tls = await asyncio.to_thread(trusting, args.ca_file)
    stations, stopping, loop = Stations(source), asyncio.Event(), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, stations.reload_requested.set)
    await stations.open(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    try:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            runner = Runner(Link(session, url, key, tls), stations)
            tasks = [asyncio.ensure_future(work) for work in (runner.serve(), stations.watch(), stopping.wait())]
            ended, going = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in going:
                task.cancel()
            for task in ended:
                task.result()
            await runner.leave(args.grace)
    finally:
        await stations.close()
