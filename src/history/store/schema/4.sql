-- Transcripts are searched for the items' names, in place of paths that may lead to them.
DROP TABLE watched;

-- Each item that transcripts are searched for. `json` is NULL where a pattern masks one of its names.
CREATE TABLE sought (hash INTEGER PRIMARY KEY, json TEXT);

-- How far each file has been searched. `sought` is the sum of the hashes of the items that it was searched for.
CREATE TABLE searches (
    path TEXT PRIMARY KEY, sought INTEGER NOT NULL,
    size INTEGER NOT NULL, modified_ns INTEGER NOT NULL, offset INTEGER NOT NULL, content_check INTEGER NOT NULL
) WITHOUT ROWID;

-- The lines that only a ledger gives are few, and every command asks for their folders.
CREATE INDEX invocations_carried_in ON invocations (cwd, project) WHERE holder IS NULL AND NOT imported;
CREATE INDEX uses_carried_in ON uses (ts) WHERE holder IS NULL AND NOT imported;
CREATE INDEX invocations_carried_in_by_session ON invocations (session_id) WHERE holder IS NULL;

-- The sessions that this one's records say they were copied from, as a JSON list.
ALTER TABLE sessions ADD COLUMN origins TEXT NOT NULL DEFAULT '[]';

-- Version 1 stored no request of a main conversation, but a session's summary has their cost.
ALTER TABLE sessions ADD COLUMN summarised_usd REAL;
ALTER TABLE sessions ADD COLUMN summary_is_complete INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET
    summarised_usd = max(0, (json ->> 'cost_usd') - (SELECT total(value ->> 'cost_usd') FROM json_each(summaries.json, '$.agents'))),
    summary_is_complete = coalesce(json ->> 'tokens_complete', 0)
FROM summaries WHERE source = 'claude' AND session = sessions.id AND NOT read_for_uses AND json_valid(json);

ALTER TABLE hook_runs ADD COLUMN exit_code INTEGER;

-- Each entry of any listing, once. `listing_changes` has their numbers in place of the entries.
CREATE TABLE listed (id INTEGER PRIMARY KEY, channel TEXT NOT NULL, json TEXT NOT NULL);
CREATE INDEX listed_by_text ON listed (json);

CREATE TABLE compactions (session TEXT, ts INTEGER, PRIMARY KEY (session, ts)) WITHOUT ROWID;
CREATE TABLE limit_refusals (
    ts INTEGER, session TEXT, agent TEXT, kind TEXT NOT NULL, resets_at INTEGER, PRIMARY KEY (ts, session, agent)
) WITHOUT ROWID;

-- Totals gain the runs that were cut off, and the share of calls that failed or were denied. Filling these columns
-- is no edit from outside.
ALTER TABLE invocations ADD COLUMN cut_off INTEGER NOT NULL DEFAULT 0;
ALTER TABLE invocations ADD COLUMN tool_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE invocations ADD COLUMN bad_tool_calls INTEGER NOT NULL DEFAULT 0;
DROP INDEX invocations_by_time;
INSERT INTO settings SELECT 'edited_before', value FROM settings WHERE key = 'edited';
UPDATE invocations SET
    tool_calls = coalesce(line ->> 'tool_calls', 0),
    bad_tool_calls = coalesce(line ->> 'failed_tool_calls', 0) + coalesce(line ->> 'denied_tool_calls', 0),
    cut_off = failed AND CASE
        WHEN line ->> 'cause' IN ('turn-limit', 'token-limit', 'budget', 'refusal', 'no-answer', 'all-denied') THEN 0
        WHEN line ->> 'cause' LIKE 'http-%' OR line ->> 'cause' IN ('timeout', 'session-ended') THEN 1
        ELSE tokens IS NOT NULL OR gap IS 1 END
WHERE json_valid(line);
UPDATE settings SET value = (SELECT value FROM settings WHERE key = 'edited_before') WHERE key = 'edited';
DELETE FROM settings WHERE key = 'edited_before';
CREATE INDEX invocations_by_time ON invocations (
    ts, agent, cwd, project, origin, imported, status, duration_ms, tokens, cost_usd, gap, failed, cut_off, tool_calls,
    bad_tool_calls
);

-- The dashboard lists the sessions with a warning or an error. A summary has its worst finding first. One that is
-- damaged is among them, so that it is made again.
CREATE INDEX summaries_with_serious_findings ON summaries (source, newest)
WHERE CASE WHEN json_valid(json) THEN json_extract(json, '$.findings[0].severity') != 'info' ELSE TRUE END;

-- upgrade.rs then converts what SQL cannot.
