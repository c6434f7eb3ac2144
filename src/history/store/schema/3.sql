-- Uses without a ledger line move to traces.jsonl, by way of this table.
INSERT OR REPLACE INTO stray_uses
    SELECT 'agent', agent, coalesce(cwd, ''), max(ts) FROM sightings LEFT JOIN sessions ON id = session
    WHERE NOT EXISTS (SELECT 1 FROM stray_uses AS known WHERE known.kind = 'agent' AND known.name = agent
                      AND known.cwd = coalesce(sessions.cwd, '') AND known.ts >= sightings.ts)
    GROUP BY 2, 3;

-- From this version on, new rows of `requests` hold a blob in `json`. packing.rs reads both.

-- The names of files and folders that hold items outside the usual places. Tool inputs are searched for them.
CREATE TABLE watched (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- Claude Code's own count of a session's tokens.
ALTER TABLE sessions ADD COLUMN counted_tokens INTEGER NOT NULL DEFAULT 0;

-- Which requests are each run's own, as the join found. `session_id` and `tool_use_id` name the run's ledger line.
CREATE TABLE extents (
    holder TEXT, tool_use_id TEXT, session_id TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (holder, tool_use_id)
) WITHOUT ROWID;
CREATE INDEX extents_by_run ON extents (tool_use_id, session_id);

-- A cache of what each family of sessions paid for, under the id of its first session. A row holds the `revision`
-- of each session that it was made from.
ALTER TABLE sessions ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE TABLE charges (session TEXT PRIMARY KEY, made_with INTEGER NOT NULL, newest INTEGER NOT NULL, packed BLOB NOT NULL);

-- The sizes in each conversation's first request.
CREATE TABLE openings (session TEXT, agent TEXT, json TEXT NOT NULL, PRIMARY KEY (session, agent)) WITHOUT ROWID;

-- `id` is the same in every copy of a session.
CREATE TABLE hook_runs (
    ts INTEGER, id INTEGER, session TEXT NOT NULL, event TEXT NOT NULL, command TEXT NOT NULL, is_run INTEGER NOT NULL,
    has_failed INTEGER NOT NULL, has_timed_out INTEGER NOT NULL, duration_ms INTEGER NOT NULL, PRIMARY KEY (ts, id)
) WITHOUT ROWID;

-- Runs gain `failed`. Those whose facts are stored are judged again by the next join. Changing the lines here
-- is no edit from outside, and the ledger is then written anew.
ALTER TABLE invocations ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
INSERT INTO settings SELECT 'edited_before', value FROM settings WHERE key = 'edited';
UPDATE invocations SET failed = status IN ('error', 'unfinished')
    OR coalesce(line ->> 'cause' = 'budget' OR status = 'ok' AND line ->> 'cause' IS NOT NULL, 0) WHERE json_valid(line);
UPDATE invocations SET line = json_set(line, '$.failed', json(iif(failed, 'true', 'false'))) WHERE json_valid(line);
UPDATE settings SET value = (SELECT value FROM settings WHERE key = 'edited_before') WHERE key = 'edited';
DELETE FROM settings WHERE key = 'edited_before';
REPLACE INTO settings SELECT 'ledger_is_stale', 1 WHERE EXISTS (SELECT 1 FROM invocations WHERE written);
DROP INDEX invocations_by_time;
CREATE INDEX invocations_by_time
    ON invocations (ts, agent, cwd, project, origin, imported, status, duration_ms, tokens, cost_usd, gap, failed);
