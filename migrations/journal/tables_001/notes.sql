-- The note files as last read, so that a start reads only those that changed. A broken file has no id.
CREATE TABLE IF NOT EXISTS note_files (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    id TEXT,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    tags TEXT NOT NULL,
    problem TEXT
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS note_files_by_id ON note_files (id);
CREATE INDEX IF NOT EXISTS note_files_by_name ON note_files (scope, name);

-- Facts and handoffs that have a file in the notes repository: digests of both when they last agreed.
CREATE TABLE IF NOT EXISTS shared_files (
    id TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    record_digest TEXT NOT NULL,
    file_digest TEXT NOT NULL
) WITHOUT ROWID;

-- The hits of each recall over MCP, and what the agent said of them.
CREATE TABLE IF NOT EXISTS note_recalls (
    recall_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    at REAL NOT NULL,
    distance REAL,
    verdict TEXT,
    confidence TEXT,
    application TEXT,
    PRIMARY KEY (recall_id, memory_id)
) WITHOUT ROWID;
