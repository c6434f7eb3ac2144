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
