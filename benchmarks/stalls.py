"""For each of the costliest inputs, the most CPU time that the event loop spent without answering `/healthz`."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import psutil

from tests.support.heavy_inputs import HeavyInputs
from tests.support.postgres import TcpPostgres
from tests.support.provider import running_provider
from tests.support.service import Launcher
from tests.support.target import running_target


def _loop_seconds(process):
    (loop,) = [thread for thread in process.threads() if thread.id == process.pid]
    return loop.user_time + loop.system_time


def _measure(service, send):
    process = psutil.Process(service.process.pid)
    readings = [_loop_seconds(process)]
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        while not sending.done():
            time.sleep(0.005)
            service.api.get("/healthz")
            readings.append(_loop_seconds(process))
    sending.result()
    return max((later - earlier for earlier, later in pairwise(readings)), default=0)


def main(names):
    with (
        tempfile.TemporaryDirectory() as folder,
        TcpPostgres() as postgres,
        running_provider() as provider,
        running_target() as target,
        Launcher(Path(folder), postgres, provider, target) as launch,
    ):
        service = launch()
        inputs = HeavyInputs(service.api, provider, target)
        for name in names or HeavyInputs.names():
            print(f"{name:32}{_measure(service, getattr(inputs, name)):6.2f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
