"""A real `inquest serve` that lasts for one block and leaves nothing behind."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from app.config.access import KEY_VARIABLE
from app.config.loading import load_config
from app.config.models import models_from_environment
from app.config.proxies import exemptions
from app.config.yamlfile import read_mapping
from app.demo.loopback import free_port
from app.domain.errors import StartupError
from app.domain.json_types import Json
from app.store.embedded.server import embedded_postgres

_START_SECONDS = 180
_STOP_SECONDS = 20


def chosen_models(config_path: Path | None) -> Json | None:
    """The part of a config that names the user's models: empty if the environment does, None if nothing does."""
    if config_path is None:
        return {} if models_from_environment() else None
    load_config(config_path)
    # As written, so that a key from the environment stays there.
    models = read_mapping(config_path).get("models")
    return {"models": models} if models else {}


@contextmanager
def running_service(config: Json) -> Iterator[str]:
    """Gives the URL of a service with an embedded Postgres of its own."""
    _exempt_loopback_from_proxies()
    with tempfile.TemporaryDirectory(prefix="inquest-demo-") as name, embedded_postgres(Path(name)) as database:
        folder, port = Path(name), free_port()
        config_file, log = folder / "inquest.yaml", folder / "service.log"
        config_file.write_text(yaml.safe_dump(config, sort_keys=False))
        # Never the operator's own database, where these turns would go to the real workers.
        env = os.environ | {"INQUEST_DATABASE_URL": database, "INQUEST_DATABASE_LISTEN_URL": database}
        # The user's key is for their own server. Here it would only put a sign-in before the console.
        env.pop(KEY_VARIABLE, None)
        # -P, or a folder named `app` in the working directory would be run instead.
        command = [sys.executable, "-P", "-m", "app.cli", "serve", "--config", str(config_file), "--port", str(port)]
        with log.open("wb") as output:
            process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            url = f"http://127.0.0.1:{port}"
            if not _becomes_ready(process, url):
                raise StartupError(f"The service did not start:\n{log.read_text(errors='replace')[-2000:]}")
            yield url
        finally:
            process.terminate()
            # A second Ctrl-C hurries the clean-up rather than skipping it.
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                process.wait(_STOP_SECONDS)
            process.kill()
            process.wait()


def _exempt_loopback_from_proxies() -> None:
    """For this process and the service: a company's proxy cannot reach servers on this machine."""
    os.environ["no_proxy"] = ",".join(dict.fromkeys([*exemptions(), "127.0.0.1"]))


def _becomes_ready(process: subprocess.Popen[bytes], url: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client() as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(f"{url}/readyz").is_success:
                    return True
            time.sleep(0.05)
    return False
