-- Uses without a ledger line move to traces.jsonl, by way of this table.
INSERT OR REPLACE INTO stray_uses
    SELECT 'agent', agent, coalesce(cwd, ''), max(ts) FROM sightings LEFT JOIN sessions ON id = session
    WHERE NOT EXISTS (SELECT 1 FROM stray_uses AS known WHERE known.kind = 'agent' AND known.name = agent
                      AND known.cwd = coalesce(sessions.cwd, '') AND known.ts >= sightings.ts)
    GROUP BY 2, 3;

-- The names of files and folders that hold items outside the usual places. Tool inputs are searched for them.
CREATE TABLE watched (name TEXT PRIMARY KEY) WITHOUT ROWID;
