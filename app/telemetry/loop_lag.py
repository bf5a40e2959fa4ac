"""Measures how long ready work waits for the event loop."""

import asyncio

from app.telemetry import metrics

_SAMPLE_SECONDS = 0.1


async def measure_loop_lag() -> None:
    loop = asyncio.get_running_loop()
    while True:
        due = loop.time() + _SAMPLE_SECONDS
        await asyncio.sleep(_SAMPLE_SECONDS)
        metrics.LOOP_LAG_SECONDS.observe(max(loop.time() - due, 0))
