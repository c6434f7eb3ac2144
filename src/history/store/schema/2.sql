-- `memory` is what the next read must know, as JSON. `withheld` marks a file whose free text was left
-- out because the config could not be read. `unreadable` holds what the last sync could not open.
ALTER TABLE cursors DROP COLUMN past_opening;
ALTER TABLE cursors DROP COLUMN wanted;
ALTER TABLE cursors ADD COLUMN memory TEXT NOT NULL DEFAULT '{}';
ALTER TABLE cursors ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;
CREATE TABLE unreadable (path TEXT PRIMARY KEY) WITHOUT ROWID;

-- A `changed` session has facts that its invocations do not show yet. `read_for_uses` is false where
-- the transcript was gone before uses, offers and the session's own requests were recorded. A `damaged`
-- session had a line that could not be read.
ALTER TABLE sessions ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN read_for_uses INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN version TEXT;
ALTER TABLE sessions ADD COLUMN title TEXT;
ALTER TABLE sessions ADD COLUMN title_is_chosen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN damaged INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET damaged = 1 WHERE id IN (SELECT session FROM cursors WHERE skipped > 0);
CREATE INDEX sessions_changed ON sessions (id) WHERE changed;

-- The requests that one read of a transcript found. A read adds a row, so the hook rewrites nothing.
CREATE TABLE requests (session TEXT NOT NULL, agent TEXT NOT NULL, json TEXT NOT NULL);
CREATE INDEX requests_by_session ON requests (session, agent);

-- Each distinct change to what a session was offered, and when each transcript recorded it.
CREATE TABLE listing_changes (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE offers (
    session TEXT, agent TEXT, ts INTEGER, listing INTEGER, PRIMARY KEY (session, agent, ts, listing)
) WITHOUT ROWID;

-- The latest use in each folder ('' if unknown) of those that no ledger line credits to that folder.
CREATE TABLE stray_uses (
    kind TEXT, name TEXT, cwd TEXT, ts INTEGER NOT NULL, PRIMARY KEY (kind, name, cwd)
) WITHOUT ROWID;

-- `line` is the text of extension-uses.jsonl. `holder` and `agent` name the transcript that gives it.
CREATE TABLE uses (
    id TEXT NOT NULL UNIQUE, holder TEXT, agent TEXT, written INTEGER NOT NULL, ts INTEGER NOT NULL,
    origin TEXT, imported INTEGER NOT NULL, status TEXT NOT NULL, line TEXT NOT NULL
);
CREATE INDEX uses_by_time ON uses (ts);
CREATE INDEX uses_by_holder ON uses (holder, agent) WHERE holder IS NOT NULL;
CREATE INDEX uses_unwritten ON uses (ts) WHERE NOT written;
DROP INDEX invocations_to_write;
CREATE INDEX invocations_unwritten ON invocations (ts) WHERE NOT written;

-- These notice a change to a ledger's table that agentctl did not make. Counting notices the rest.
INSERT INTO settings VALUES ('edited', 0), ('ledger_lines', (SELECT count(*) FROM invocations WHERE written));
CREATE TRIGGER invocations_edited AFTER UPDATE ON invocations
BEGIN UPDATE settings SET value = 1 WHERE key = 'edited' AND NOT value; END;
CREATE TRIGGER invocations_deleted AFTER DELETE ON invocations
BEGIN UPDATE settings SET value = 1 WHERE key = 'edited' AND NOT value; END;
CREATE TRIGGER uses_edited AFTER UPDATE ON uses
BEGIN UPDATE settings SET value = 1 WHERE key = 'edited' AND NOT value; END;
CREATE TRIGGER uses_deleted AFTER DELETE ON uses
BEGIN UPDATE settings SET value = 1 WHERE key = 'edited' AND NOT value; END;
