"""The URL of Inquest's own database, in the form that asyncpg takes."""

from app.config.postgres_url import APPLICATION_NAME, read_postgres_url
from app.domain.errors import StartupError


def asyncpg_dsn(url: str) -> str:
    try:
        read = read_postgres_url(url, APPLICATION_NAME)
    except ValueError as error:
        raise StartupError(f"The database URL: {error}") from None
    # Of several hosts, only the one that can commit is of any use.
    must_choose = "," in read.server and "target_session_attrs=" not in read.dsn
    return f"{read.dsn}&target_session_attrs=read-write" if must_choose else read.dsn
