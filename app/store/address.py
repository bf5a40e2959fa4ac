"""The URL of Inquest's own database, in the form that asyncpg takes."""

from app.config.postgres_url import APPLICATION_NAME, read_postgres_url
from app.domain.errors import StartupError


def asyncpg_dsn(url: str) -> str:
    try:
        return read_postgres_url(url, APPLICATION_NAME).dsn
    except ValueError as error:
        raise StartupError(f"The database URL: {error}") from None
