-- The session files that catch-up has read to the end, as they were then.
CREATE TABLE IF NOT EXISTS caught_up (
    path TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL
) WITHOUT ROWID;
