-- One thing that a user or the worker did, which undo takes back whole. It holds no text.
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    undoes INTEGER
);

-- What a change did to one memory: 'put', 'removed' or 'erased'. It holds no text.
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    change_id INTEGER NOT NULL,
    effect TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    owner TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_memory ON events (memory_id, seq);
CREATE INDEX IF NOT EXISTS events_by_change ON events (change_id);

-- The whole record after a 'put', as JSON. Text lives only here, so that it can be erased.
CREATE TABLE IF NOT EXISTS bodies (
    seq INTEGER PRIMARY KEY,
    body TEXT NOT NULL
);

-- The memories that exist now, each with its latest 'put'.
CREATE TABLE IF NOT EXISTS memories (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    owner TEXT NOT NULL,
    at REAL NOT NULL,
    session_id TEXT NOT NULL,
    seq INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS memories_by_owner ON memories (kind, owner, at);
CREATE INDEX IF NOT EXISTS memories_by_time ON memories (kind, at);
CREATE INDEX IF NOT EXISTS memories_by_session ON memories (session_id, at);

-- Ids that must not come back by import, catch-up, restore or consolidation.
CREATE TABLE IF NOT EXISTS tombstones (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    root TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS project_aliases (
    alias TEXT PRIMARY KEY,
    project_id TEXT NOT NULL
) WITHOUT ROWID;

-- Small values that must outlive the daemon, as JSON.
CREATE TABLE IF NOT EXISTS state (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;
