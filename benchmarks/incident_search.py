"""Times `search_incidents`'s queries on many turns: `python -m benchmarks.incident_search [TURNS]`.

The turns are made up. Each has 300 words of 20,000, the common ones far more often, and one word of its own.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from app.domain.callers import Scope
from app.store import incidents, turn_words
from app.store.database import Database, connect
from app.store.embedded.server import embedded_postgres
from app.store.migrate import migrate

_TEXTS = 2_000
_REPEATS = 5
_TURNS = """
    INSERT INTO conversations (id, tenant, requested_by, title, created_at)
    SELECT md5(n::text)::uuid, CASE WHEN n % 1000 = 0 THEN 'small' ELSE 'large' END, 'user' || n % 50, '',
        now() - n * interval '1 min'
    FROM generate_series(1, {count}) n;
    CREATE TABLE texts AS SELECT n, (
        SELECT string_agg('w' || floor(20000 ^ random())::int, ' ') FROM generate_series(n, n + 299)) AS answer
    FROM generate_series(0, {texts} - 1) n;
    INSERT INTO turns (id, conversation_id, number, tenant, requested_by, ask, options, metadata, created_at, status,
        epoch, stamp, last_event_id, message_count, progress, analysis, finished_at)
    SELECT id, id, 1, tenant, requested_by, 'Investigate: own' || seq, '{{}}', '{{}}', created_at, 'completed',
        0, 0, 0, 0, '{{"steps": 1}}', CASE WHEN seq <= {texts} THEN answer END, created_at
    FROM conversations JOIN texts ON n = seq % {texts}"""
# The first turns are indexed as after an upgrade. The rest borrow their words, which is many times quicker.
_REST = """
    DROP INDEX turn_words_by_word;
    CREATE TABLE vectors AS SELECT n, setweight(to_tsvector('english', answer), 'C') AS words FROM texts;
    INSERT INTO turn_words SELECT id, id, tenant, requested_by, created_at, true, NULL, NULL,
        words || ('own' || seq || ':1A')::tsvector
    FROM conversations JOIN vectors ON n = seq % {texts} WHERE seq > {texts};
    SET maintenance_work_mem = '512MB';
    CREATE INDEX turn_words_by_word ON turn_words USING gin (words);
    ANALYZE"""
_QUERIES = {
    "one rare word": ["own1234"],
    "no match": ["zebra"],
    "a word that all have": ["w1"],
    "five words, one unknown": ["w2", "w40", "w700", "w9000", "zebra"],
    "a name of two common words": ["w1-w2"],
    "such a name, which few have": ["w30-w31"],
    "16 words": [f"w{int(1.8**power) + 1}" for power in range(1, 17)],
}


async def _fill(database: Database, count: int) -> None:
    async with database.own_connection() as connection:
        await connection.execute("SELECT setseed(0); ALTER TABLE turns DISABLE TRIGGER USER")
        await connection.execute(_TURNS.format(count=count, texts=_TEXTS))
        await connection.execute(
            """UPDATE turns SET finished_at = created_at - interval '10 years' WHERE analysis IS NOT NULL;
            INSERT INTO unindexed_turns SELECT max(finished_at) FROM turns WHERE analysis IS NOT NULL"""
        )
        started = time.perf_counter()
        await turn_words.index_older_turns(database)
        print(f"indexing older turns: {(time.perf_counter() - started) / _TEXTS * 1000:.1f} ms each", flush=True)
        await connection.execute(_REST.format(texts=_TEXTS))


async def _milliseconds(database: Database, scope: Scope, terms: list[str]) -> float:
    started = time.perf_counter()
    ranking = await turn_words.rank_incidents(database, scope, terms, apart_from=uuid4())
    await incidents.read(database, scope, [match.turn_id for match in ranking.matches[:5]])
    return (time.perf_counter() - started) * 1000


async def _time_queries(database: Database) -> None:
    scopes = Scope("large"), Scope("large", "user7"), Scope("small")
    print("| Median ms | A tenant with nearly all | A person with 2% | A tenant with 0.1% |")
    for name, terms in _QUERIES.items():
        times = [[await _milliseconds(database, scope, terms) for _ in range(_REPEATS)] for scope in scopes]
        print(f"| {name} |", " | ".join(f"{statistics.median(each):.0f}" for each in times), "|", flush=True)


async def _run(url: str, count: int) -> None:
    database = await connect(url, 4)
    try:
        await migrate(database)
        await _fill(database, count)
        await _time_queries(database)
    finally:
        await database.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as dsn:
        asyncio.run(_run(dsn, int(sys.argv[1]) if sys.argv[1:] else 200_000))
