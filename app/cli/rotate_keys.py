"""`inquest rotate-keys`: encrypts all stored credentials again with the first of `secret_keys`."""

import argparse
import asyncio

from app.cli.options import add_config_option
from app.config.loading import load_config
from app.config.root import Config
from app.domain.errors import StartupError
from app.store.database import connect
from app.store.faults import DatabaseUnavailable
from app.store.location import database_dsn
from app.store.migrate import migrate
from app.toolsets.stored.vault import Rotation, Vault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config)
    if not config.secret_keys:
        raise StartupError("secret_keys: there are none; list the new key first, and the old ones after it")
    with database_dsn() as dsn:
        rotation = asyncio.run(_rotate(config, dsn))
    print(f"Encrypted again: {rotation.moved}. Already under the first key: {rotation.current}.")
    for toolset in sorted(rotation.unreadable):
        print(f"None of the keys opens {toolset}. Add its key, or have its owner give its credentials again.")
    if rotation.raced:
        print(f"Changed meanwhile: {rotation.raced}. Run this again before you remove a key.")
    return int(bool(rotation.unreadable or rotation.raced))


async def _rotate(config: Config, dsn: str) -> Rotation:
    database = await connect(dsn, pool_size=1)
    try:
        await migrate(database)
        return await Vault(config.secret_keys, database).rotate()
    except DatabaseUnavailable as error:
        raise StartupError(f"{error}. What was done so far is kept.") from None
    finally:
        await database.close()
