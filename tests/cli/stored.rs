//! History that lasts, and keeps no secret.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;
use serde_json::json;

use crate::common::{
    CONFIG, DATA, DATABASE, LEDGER, append, assert_mentions, forget_transcripts, session_with,
};
use crate::support::Home;
use crate::support::clock::HOUR;

fn all_that_is_stored(home: &Home) -> String {
    let files = fs::read_dir(home.path(DATA)).unwrap().map(|entry| entry.unwrap().path());
    let stored = files.filter(|path| path.is_file() && !path.ends_with("config.toml"));
    stored.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect()
}

#[test]
fn a_row_that_cannot_be_decoded_costs_neither_the_bill_nor_a_run() {
    for (table, column) in [
        ("invocations", "line"),
        ("facts", "json"),
        ("listing_changes", "json"),
        ("listed", "json"),
        ("uses", "line"),
    ] {
        let home = crate::switches::lived_in();
        let before = (home.json(&["cost", "all"])["total_usd"].take(), home.json(&["summary", "all"]));
        forget_transcripts(&home);
        let sql =
            format!("UPDATE {table} SET {column} = x'ff00' WHERE rowid = (SELECT min(rowid) FROM {table})");
        let sql =
            if table.starts_with("list") { format!("UPDATE {table} SET {column} = x'ff00'") } else { sql };
        Connection::open(home.path(DATABASE)).unwrap().execute(&sql, ()).unwrap();
        home.ok(&["prune", "--kind", "all"]);
        assert_eq!((home.json(&["cost", "all"])["total_usd"].take(), home.json(&["summary", "all"])), before);
        assert!(!home.path(&format!("{DATABASE}.damaged-1")).exists(), "{table}");
    }
}

#[test]
fn hooks_go_on_after_one_was_killed_at_a_large_ledger() {
    let home = Home::new();
    let line = |at| json!({"ts": "2026-01-01T00:00:00Z", "session_id": "old", "tool_use_id": format!("t{at}"), "subagent_type": "a", "note": "x".repeat(100_000)});
    let path = home.write("large.jsonl", (0..90).map(|at| format!("{}\n", line(at))).collect::<String>());
    home.ok(&["import", path.to_str().unwrap()]);
    assert!(fs::metadata(home.path(LEDGER)).unwrap().len() > 8 << 20);
    append(&home.path(LEDGER), r#"{"ts": "2026-01-01T00:00:00Z", "session_id": "torn"#);
    home.feed(&["hook"], session_with(&home, "later", &["helper"])).exits(0);
    assert!(
        home.read(LEDGER)
            .lines()
            .any(|line| line.starts_with("{\"") && line.contains("helper") && !line.contains("torn"))
    );
}

#[test]
fn a_reader_never_blocks_the_sync_after_the_first() {
    let home = Home::new();
    session_with(&home, "first", &["helper"]);
    home.ok(&["sync"]);
    let reader = Connection::open(home.path(DATABASE)).unwrap();
    assert_eq!(reader.query_row("PRAGMA journal_mode", (), |row| row.get::<_, String>(0)).unwrap(), "wal");
    reader.execute_batch("BEGIN; SELECT count(*) FROM invocations;").unwrap();
    session_with(&home, "second", &["helper"]);
    assert_eq!(home.synced().len(), 2);
}

#[test]
fn a_pattern_added_later_reaches_names_imports_and_the_database() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let call = main.call_agent("ACME-1111", "Ask about ACME-2222");
    main.finished(&call, "a1");
    let call = main.call("Skill", json!({"skill": "ACME-3333"}));
    main.result(&call, "Launched.");
    home.save(&main);
    let foreign = json!({"ts": "2026-01-01T00:00:00Z", "session_id": "far", "tool_use_id": "t", "subagent_type": "a", "description": "ACME-4444"});
    home.ok(&["import", home.write("far.jsonl", foreign.to_string()).to_str().unwrap()]);
    home.ok(&["sync"]);
    assert_mentions(&all_that_is_stored(&home), &["ACME-1111", "ACME-2222", "ACME-3333", "ACME-4444"]);
    forget_transcripts(&home);

    home.write(CONFIG, r"redact = ['ACME-\d+']");
    let shown = home.ok(&["log", "--since", "all"]) + &home.ok(&["log", "--kind", "skill", "--json"]);
    assert!(!shown.contains("ACME-") && !all_that_is_stored(&home).contains("ACME-"), "{shown}");
    assert_eq!(home.ledger().len(), 2);
}

#[test]
fn an_agent_whose_name_is_masked_is_still_in_use() {
    let home = crate::agents::idle_home(&["ACME-1", "spare"]);
    home.write(CONFIG, r"redact = ['ACME-\d+']");
    session_with(&home, "s1", &["ACME-1"]);
    assert_eq!(home.json(&["prune", "--apply", "--yes"])["archived"], json!(["spare"]));
}

#[cfg(unix)]
#[test]
fn a_dashboard_is_private_unless_it_is_anonymous() {
    let home = Home::new();
    session_with(&home, "s1", &["/home/sam/work/agent.md"]);
    home.ok(&["dashboard", "--out", "mine.html"]);
    assert_eq!(fs::metadata(home.path("mine.html")).unwrap().permissions().mode() & 0o077, 0);
    home.ok(&["dashboard", "--anonymous", "--out", "shared.html"]);
    assert!(home.read("mine.html").contains("sam/work") && !home.read("shared.html").contains("sam/work"));
}
