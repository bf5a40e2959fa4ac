"""The words of each turn, a turn's rating, and the members of alert groups.

No row is rewritten or read. Triggers index turns from here on, whichever version commits them, and
`index_older_turns` works through those that had already ended.
"""

from alembic import op

revision = "0008"
down_revision = "0007"

STATEMENTS = r"""
ALTER TABLE turns ADD COLUMN feedback JSON;

ALTER TABLE alert_slots ADD COLUMN turn_id UUID;

CREATE TABLE alert_members (
    tenant TEXT NOT NULL,
    requested_by TEXT NOT NULL,
    episode TEXT NOT NULL,
    turn_id UUID NOT NULL REFERENCES turns (id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    is_resolved BOOLEAN NOT NULL,
    PRIMARY KEY (tenant, requested_by, episode)
);

CREATE INDEX alert_members_by_turn ON alert_members (turn_id);

CREATE TABLE turn_words (
    turn_id UUID NOT NULL PRIMARY KEY REFERENCES turns (id) ON DELETE CASCADE,
    conversation_id UUID NOT NULL,
    tenant TEXT NOT NULL,
    requested_by TEXT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    is_incident BOOLEAN NOT NULL,
    alert_id TEXT,
    alert_name TEXT,
    words TSVECTOR NOT NULL
);

CREATE INDEX turn_words_by_word ON turn_words USING gin (words) WITH (gin_pending_list_limit = 256);

CREATE INDEX turn_words_by_tenant ON turn_words (tenant, created_at);

CREATE INDEX turn_words_by_requester ON turn_words (tenant, requested_by, created_at);

CREATE INDEX turn_words_by_alert ON turn_words (tenant, alert_id, created_at) WHERE alert_id IS NOT NULL;

CREATE INDEX turn_words_by_alert_name ON turn_words (tenant, alert_name, created_at) WHERE alert_name IS NOT NULL;

CREATE TABLE unindexed_turns (finished_until TIMESTAMPTZ NOT NULL PRIMARY KEY);

INSERT INTO unindexed_turns SELECT max(finished_at) FROM turns HAVING max(finished_at) IS NOT NULL;

-- Postgres's parser would keep a host name or a path as one word, and drop what looks like a tag.
CREATE FUNCTION bare_words(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace($1, '[!-/:-@[-`{-~\u00a0-\u00bf\u2000-\u206f\u2190-\u21ff\u3000-\u3002]+', ' ', 'g')
$$;

-- The texts are cut so that no turn comes near a tsvector's 1 MB, which would fail its commit.
CREATE FUNCTION words_of(t turns) RETURNS turn_words LANGUAGE plpgsql STABLE AS $$
DECLARE
    question text := left(t.ask, 16000);
    title text := left(split_part(question, E'\n', 1), 200);
    answer text := left(t.analysis, 16000) || ' ' || right(substr(t.analysis, 16001), 8000);
    -- Anyone may write metadata. The first schema has no origin, and its alerts alone have a key with no digest.
    alert json := CASE WHEN t.origin = 'alert' OR t.idempotency_key LIKE 'alert:%' AND t.request_digest IS NULL
        THEN t.metadata -> 'alert' END;
BEGIN
    RETURN ROW(
        t.id, t.conversation_id, t.tenant, t.requested_by, t.created_at,
        t.origin <> 'schedule' AND t.finished_at IS NOT NULL AND (t.progress ->> 'steps') IS DISTINCT FROM '0',
        left(alert ->> 'fingerprint', 256), left(alert -> 'labels' ->> 'alertname', 256),
        setweight(to_tsvector('english', bare_words(title)), 'A')
        || setweight(to_tsvector('english', bare_words(
            regexp_replace(title, '([a-z])([A-Z])', '\1 \2', 'g') || substr(question, length(title) + 1))), 'B')
        || setweight(to_tsvector('english', bare_words(coalesce(answer, ''))), 'C'));
END $$;

CREATE FUNCTION index_turn() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO turn_words SELECT * FROM words_of(NEW)
    ON CONFLICT (turn_id) DO UPDATE SET is_incident = EXCLUDED.is_incident, words = EXCLUDED.words;
    RETURN NULL;
END $$;

CREATE TRIGGER index_new_turn AFTER INSERT ON turns FOR EACH ROW EXECUTE FUNCTION index_turn();

CREATE TRIGGER index_ended_turn AFTER UPDATE ON turns FOR EACH ROW
WHEN (NEW.finished_at IS DISTINCT FROM OLD.finished_at) EXECUTE FUNCTION index_turn();

"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";\n\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)
