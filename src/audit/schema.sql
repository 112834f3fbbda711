-- Format 1. `events` is the record.
CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT NOT NULL, hash TEXT NOT NULL);

-- These follow from the events (project.rs). Times are milliseconds since 1970.
CREATE TABLE head (seq INTEGER NOT NULL, clock INTEGER NOT NULL, moved INTEGER NOT NULL);
INSERT INTO head VALUES (0, 0, 0);

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    tool TEXT NOT NULL,
    target TEXT COLLATE NOCASE,
    client TEXT NOT NULL COLLATE NOCASE,
    claimed INTEGER NOT NULL,
    status TEXT NOT NULL,
    summary TEXT NOT NULL,
    approver TEXT COLLATE NOCASE,
    fingerprint TEXT,
    -- Set while the change waits.
    expires INTEGER,
    -- Set while a sent change is not settled.
    holds TEXT
);
CREATE INDEX changes_by_time ON changes (at);
CREATE INDEX changes_by_tool ON changes (tool);
CREATE INDEX changes_by_target ON changes (target);
CREATE INDEX changes_by_client ON changes (client);
CREATE INDEX changes_by_status ON changes (status);
CREATE INDEX changes_by_approver ON changes (approver) WHERE approver IS NOT NULL;
CREATE INDEX changes_waiting ON changes (expires) WHERE expires IS NOT NULL;
CREATE INDEX changes_open ON changes (holds) WHERE holds IS NOT NULL;

CREATE TABLE stories (change INTEGER, seq INTEGER, PRIMARY KEY (change, seq)) WITHOUT ROWID;
CREATE TABLE spends (
    device TEXT, at INTEGER, change INTEGER, part INTEGER, charge TEXT NOT NULL,
    PRIMARY KEY (device, at, change, part)
) WITHOUT ROWID;
CREATE TABLE settings (
    target TEXT, setting TEXT, value TEXT NOT NULL, at INTEGER NOT NULL,
    PRIMARY KEY (target, setting)
) WITHOUT ROWID;
-- The latest event on each subject, such as `freeze`.
CREATE TABLE marks (subject TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

-- These hold what must stay out of the record (tokens.rs, flood.rs).
CREATE TABLE tokens (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, change INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX tokens_by_change ON tokens (change);
CREATE TABLE unsent (at INTEGER NOT NULL, kind TEXT NOT NULL, weight INTEGER NOT NULL, change INTEGER);
CREATE TABLE counted (tool TEXT, status TEXT, count INTEGER NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (tool, status)) WITHOUT ROWID;
CREATE TABLE strikes (device TEXT, call TEXT, at INTEGER NOT NULL, PRIMARY KEY (device, call)) WITHOUT ROWID;

PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
