-- Episodes that no model has read yet. A row leaves when one has. It holds no text.
CREATE TABLE IF NOT EXISTS learning_queue (
    -- New whenever an episode is queued again, so that an answer about a partial capture cannot clear the fuller one.
    ticket INTEGER PRIMARY KEY AUTOINCREMENT,
    episode_id TEXT NOT NULL UNIQUE,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    -- 'waiting' for the worker, 'requested' by `consolidate --all`, or 'parked' after too many failures.
    state TEXT NOT NULL DEFAULT 'waiting',
    queued_at REAL NOT NULL,
    -- When it may be sent without waiting for a full batch, and before which it may not be sent at all.
    due_at REAL,
    read_by_rules INTEGER NOT NULL DEFAULT 0,
    batch_limit INTEGER,
    failures INTEGER NOT NULL DEFAULT 0,
    outages INTEGER NOT NULL DEFAULT 0
);

-- Every call to a model. It holds no text.
CREATE TABLE IF NOT EXISTS model_calls (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    model TEXT NOT NULL,
    automatic INTEGER NOT NULL,
    failed INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS model_calls_by_time ON model_calls (at);

-- Facts that the rules made, which a model's reading of the same words replaces.
CREATE TABLE IF NOT EXISTS rule_facts (
    fact_id TEXT PRIMARY KEY
) WITHOUT ROWID;
