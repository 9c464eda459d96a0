-- What changes often about a memory. It holds no text.
CREATE TABLE IF NOT EXISTS marks (
    memory_id TEXT PRIMARY KEY,
    pinned INTEGER NOT NULL,
    uses INTEGER NOT NULL,
    used_at REAL NOT NULL,
    useful INTEGER NOT NULL,
    unhelpful INTEGER NOT NULL,
    incorrect INTEGER NOT NULL
) WITHOUT ROWID;

-- A pin or feedback, with the marks that it replaced as JSON, for history and undo.
CREATE TABLE IF NOT EXISTS mark_changes (
    change_id INTEGER PRIMARY KEY,
    memory_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    before TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS archive (
    memory_id TEXT PRIMARY KEY,
    at REAL NOT NULL
) WITHOUT ROWID;

-- The days, counted from the epoch in UTC, on which a project had a live turn. Age is measured in these.
CREATE TABLE IF NOT EXISTS active_days (
    owner TEXT NOT NULL,
    day INTEGER NOT NULL,
    PRIMARY KEY (owner, day)
) WITHOUT ROWID;

CREATE TRIGGER IF NOT EXISTS note_active_day AFTER INSERT ON events WHEN NEW.kind = 'episode' BEGIN
    INSERT OR IGNORE INTO active_days
    SELECT NEW.owner, CAST(at / 86400 AS INTEGER) FROM changes WHERE id = NEW.change_id AND action = 'capture';
END;

-- Hashes of what forgotten facts claimed, so that older words cannot teach them again.
CREATE TABLE IF NOT EXISTS forgotten_claims (
    key TEXT NOT NULL,
    fact_id TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (key, fact_id)
) WITHOUT ROWID;

-- Evidence that undo took away from a fact.
CREATE TABLE IF NOT EXISTS withdrawn_evidence (
    fact_id TEXT NOT NULL,
    episode_id TEXT NOT NULL,
    PRIMARY KEY (fact_id, episode_id)
) WITHOUT ROWID;

-- Checksums of sample lines of a fact's file as it was when the fact was last confirmed.
CREATE TABLE IF NOT EXISTS file_samples (
    fact_id TEXT NOT NULL,
    path TEXT NOT NULL,
    confirmed_at REAL NOT NULL,
    checksums TEXT NOT NULL,
    PRIMARY KEY (fact_id, path)
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS changes_by_action ON changes (action, id);
CREATE INDEX IF NOT EXISTS changes_by_undone ON changes (undoes) WHERE undoes IS NOT NULL;
CREATE INDEX IF NOT EXISTS tombstones_by_reason ON tombstones (reason, kind);
