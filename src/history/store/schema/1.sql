CREATE TABLE settings (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- How far each file has been read.
CREATE TABLE cursors (
    path TEXT PRIMARY KEY, session TEXT, parser INTEGER NOT NULL,
    size INTEGER NOT NULL, modified_ns INTEGER NOT NULL, offset INTEGER NOT NULL, lines INTEGER NOT NULL,
    content_check INTEGER NOT NULL, past_opening INTEGER NOT NULL, wanted BLOB NOT NULL, skipped INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX cursors_by_session ON cursors (session);

-- Lines that the hook skipped, until a command has told the person.
CREATE TABLE untold_skips (file TEXT, line INTEGER, cause TEXT, PRIMARY KEY (file, line)) WITHOUT ROWID;

-- `deadline` is set while a run has no outcome. `watched` sessions are joined on any new record.
-- `project` is final once `placed`: a scheduled job may not look at project folders.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, began INTEGER, newest INTEGER, ended_at INTEGER, answered INTEGER NOT NULL,
    cwd TEXT, checkout TEXT, project TEXT, placed INTEGER NOT NULL, listing INTEGER,
    deadline INTEGER, expired INTEGER NOT NULL DEFAULT 0, watched INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX sessions_waiting ON sessions (deadline, expired) WHERE deadline IS NOT NULL;
CREATE INDEX sessions_unplaced ON sessions (id) WHERE NOT placed;

-- Each distinct set of agents that sessions were offered, as JSON.
CREATE TABLE listings (id INTEGER PRIMARY KEY, offers TEXT NOT NULL);
CREATE TABLE facts (session TEXT NOT NULL, agent TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (session, agent));
CREATE TABLE links (key INTEGER, session TEXT, PRIMARY KEY (key, session)) WITHOUT ROWID;
CREATE INDEX links_by_session ON links (session);
CREATE TABLE sightings (
    session TEXT, agent TEXT, ts INTEGER, unclaimed INTEGER NOT NULL, PRIMARY KEY (session, agent, ts)
) WITHOUT ROWID;

-- `line` is the ledger's text; the columns before it repeat what totals need.
-- `holder` names the session whose facts give the row, and is NULL for a line carried in.
CREATE TABLE invocations (
    tool_use_id TEXT NOT NULL, session_id TEXT NOT NULL, holder TEXT, written INTEGER NOT NULL,
    ts INTEGER NOT NULL, agent TEXT NOT NULL, cwd TEXT, project TEXT, origin TEXT, imported INTEGER NOT NULL,
    status TEXT NOT NULL, duration_ms INTEGER, tokens INTEGER, cost_usd REAL, gap, line TEXT NOT NULL,
    UNIQUE (tool_use_id, session_id)
);
CREATE INDEX invocations_by_holder ON invocations (holder) WHERE holder IS NOT NULL;
CREATE INDEX invocations_to_write ON invocations (ts) WHERE NOT written AND status != 'running';
CREATE INDEX invocations_by_time
    ON invocations (ts, agent, cwd, project, origin, imported, status, duration_ms, tokens, cost_usd, gap);

-- When each agent file was first known to exist.
CREATE TABLE agent_files (path TEXT, name TEXT, first_seen INTEGER NOT NULL, PRIMARY KEY (path, name)) WITHOUT ROWID;

-- A session's report in brief, with a hash of everything that it was made from.
CREATE TABLE summaries (
    source TEXT NOT NULL, session TEXT NOT NULL, made_from INTEGER NOT NULL, bytes INTEGER NOT NULL,
    newest INTEGER, json TEXT NOT NULL, UNIQUE (source, session)
);
