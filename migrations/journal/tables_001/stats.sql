-- One row for each search, injection or compression.
CREATE TABLE IF NOT EXISTS usage (
    at REAL NOT NULL,
    project_id TEXT NOT NULL,
    operation TEXT NOT NULL,
    ms REAL NOT NULL,
    query TEXT,
    tokens_injected INTEGER NOT NULL,
    tokens_saved INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS usage_by_time ON usage (at);
