//! History can be corrected, and notices when it is wrong.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use rusqlite::Connection;
use serde_json::json;

use crate::common::{CONFIG, DATA, DATABASE, LEDGER, assert_mentions, columns, session_with};
use crate::support::clock::HOUR;
use crate::support::{BINARY, Home, hook_event};

fn sql(home: &Home, statements: &str) {
    Connection::open(home.path(DATABASE)).unwrap().execute_batch(statements).unwrap();
}

fn total(home: &Home) -> u64 {
    home.json(&["summary", "all"])["windows"][0]["total"].as_u64().unwrap()
}

#[test]
fn a_newer_parser_corrects_what_is_still_there_and_keeps_the_rest() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    for agent in ["lost", "misread"] {
        let call = main.call_agent(agent, "Work");
        main.result(&call, "Done.");
    }
    let invented = main.call_agent("invented", "Work");
    home.save(&main);
    home.synced();

    // What an older parser might have left: a wrong outcome, and a call where there was none.
    sql(
        &home,
        "UPDATE facts SET json = replace(json, '\"success\"', '\"failure\"'); UPDATE cursors SET parser = 1",
    );
    let last = main.records.last_mut().unwrap();
    last["message"]["content"] = json!([{"type": "tool_use", "id": invented, "name": "Read", "input": {}}]);
    main.records.drain(1..3);
    home.save(&main);
    assert_eq!(columns(&home.synced(), "subagent_type status"), ["lost error", "misread ok"]);
}

#[test]
fn an_older_parser_leaves_a_newer_ones_reading_alone() {
    let home = Home::new();
    session_with(&home, "s1", &["helper"]);
    home.synced();
    sql(&home, "UPDATE cursors SET parser = 99");
    assert_eq!(home.json(&["sync"])["files_read"], 0);
}

#[test]
fn a_summary_that_cannot_be_decoded_is_made_again_or_left_with_its_cost() {
    let home = Home::new();
    session_with(&home, "s1", &["helper"]);
    session_with(&home, "s2", &["helper"]);
    home.ok(&["sessions"]);
    sql(&home, "UPDATE summaries SET json = '{\"findings\": [{\"failure_type\": \"Z99\"}]}'");
    fs::remove_file(home.path(".claude/projects/shop/s2.jsonl")).unwrap();
    let listed = home.json(&["sessions"]);
    assert_eq!(columns(listed["sessions"].as_array().unwrap(), "session_id step_count"), ["s1 3", "s2 0"]);
    assert!(!home.path(DATA).join("history.db.damaged-1").exists());
}

#[test]
fn a_table_that_differs_from_its_ledger_is_put_right() {
    for edit in [
        "DELETE FROM invocations WHERE agent = 'one'",
        "UPDATE invocations SET agent = 'other', line = replace(line, '\"one\"', '\"other\"')",
        "DROP TRIGGER invocations_deleted; DELETE FROM invocations WHERE agent = 'one'",
    ] {
        let home = Home::new();
        session_with(&home, "s1", &["one", "two"]);
        let ledger = home.synced();
        sql(&home, "DELETE FROM facts");
        sql(&home, edit);
        let agents = home.json(&["summary", "all", "--no-sync"])["windows"][0]["agents"].clone();
        assert_eq!(columns(agents.as_array().unwrap(), "name"), ["one", "two"], "{edit}");
        assert_eq!(home.synced(), ledger, "{edit}");
    }
}

#[test]
fn an_older_database_under_a_newer_journal_is_noticed() {
    let home = Home::new();
    session_with(&home, "s0", &["helper"]);
    home.synced();
    let older = fs::read(home.path(DATABASE)).unwrap();
    for n in 1..40 {
        session_with(&home, &format!("s{n}"), &["helper"; 3]);
    }
    home.synced();
    // An open connection keeps the next journal from being folded in.
    let reader = Connection::open(home.path(DATABASE)).unwrap();
    reader.query_row("SELECT count(*) FROM settings", (), |_| Ok(())).unwrap();
    session_with(&home, "last", &["helper"]);
    home.synced();
    let journal = fs::read(home.path(&format!("{DATABASE}-wal"))).unwrap();
    drop(reader);

    home.write(DATABASE, older);
    home.write(&format!("{DATABASE}-wal"), journal);
    assert_eq!(total(&home), 119);
}

#[test]
fn free_text_waits_for_a_config_that_can_be_read() {
    let home = Home::new();
    home.write(CONFIG, "redact = ['ACME-\\d+']\norign = 'typo'\n");
    let mut main = home.session("s1", HOUR);
    main.records.push(json!({"type": "ai-title", "aiTitle": "About ACME-123"}));
    let call = main.call_agent("helper", "Fix ACME-123");
    main.result(&call, "Done.");
    home.hook(&home.save(&main), "Stop");
    assert_eq!(columns(&home.ledger(), "subagent_type description"), ["helper "]);
    assert!(!String::from_utf8_lossy(&fs::read(home.path(DATABASE)).unwrap()).contains("ACME-123"));

    home.write(CONFIG, "redact = ['ACME-\\d+']\n");
    assert_eq!(columns(&home.synced(), "description"), ["Fix [REDACTED]"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_or_a_dangling_link_in_the_data_folder_is_named() {
    for name in ["lock", "history.db", "history.db-wal", "agent-invocations.jsonl", "extension-uses.jsonl"] {
        for is_pipe in [true, false] {
            let home = Home::new();
            let event = session_with(&home, "s1", &["helper"]);
            let path = home.path(DATA).join(name);
            if is_pipe {
                assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
            } else {
                std::os::unix::fs::symlink("nowhere/at-all", &path).unwrap();
            }
            home.feed(&["hook"], event).exits(0);
            assert_mentions(&home.run(&["summary"]).exits(2).stderr, &[name]);
        }
    }
}

#[test]
fn reading_with_no_sync_goes_on_beside_a_writer() {
    let home = Home::new();
    session_with(&home, "s1", &["helper"]);
    home.synced();
    let lock = fs::File::open(home.path(DATA).join("lock")).unwrap();
    lock.lock().unwrap();
    let writer = Connection::open(home.path(DATABASE)).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    for command in ["summary", "log", "sessions", "prune", "dashboard"] {
        assert_eq!(home.run(&[command, "--no-sync"]).exits(0).stderr, "", "{command}");
    }
    home.ok(&["report", "s1", "--no-sync"]);
    assert!(home.path(DATA).join("reports/s1/report.html").exists());
}

#[test]
fn the_hook_does_not_wait_for_the_end_of_its_input() {
    let home = Home::new();
    let event = session_with(&home, "s1", &["helper"]);
    let mut hook = home.command(BINARY).arg("hook").stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = hook.stdin.take().unwrap();
    stdin.write_all(event.as_bytes()).unwrap();
    assert!(hook.wait().unwrap().success());
    assert_eq!(home.ledger().len(), 1);
}

#[test]
fn a_hook_that_is_stopped_keeps_what_it_had_read() {
    let home = Home::new();
    home.ok(&["sync"]);
    let mut main = home.session("s1", HOUR);
    for _ in 0..20 {
        let call = main.call("Read", json!({}));
        main.result(&call, &"x".repeat(1 << 20));
    }
    home.delegate(&mut main, "helper");
    let transcript = home.save(&main);
    // This stops it at a known point, its last transaction.
    sql(&home, "CREATE TRIGGER stop BEFORE INSERT ON invocations BEGIN SELECT raise(ABORT, 'stopped'); END");
    home.feed(&["hook"], hook_event(&transcript, "Stop")).exits(0);
    assert!(!home.path(LEDGER).exists());

    sql(&home, "DROP TRIGGER stop");
    assert!(home.json(&["sync"])["bytes_read"].as_u64().unwrap() < 6 << 20);
    assert_eq!(columns(&home.ledger(), "subagent_type status"), ["helper ok"]);
}

#[test]
fn what_is_left_of_a_session_takes_nothing_from_restored_ledgers() {
    for lost in ["s1.jsonl", "s1/subagents/agent-a1.meta.json"] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        let call = main.call("Skill", json!({"skill": "audit"}));
        let mut own = main.subagent("a1");
        own.prompt("Audit it.");
        let lookup = own.call("mcp__docs__search", json!({}));
        own.records[1]["attributionSkill"] = "audit".into();
        own.result(&lookup, "Found.");
        own.say("Done.");
        main.now = own.now + 500;
        main.result(&call, "Done.")["toolUseResult"] = json!({"status": "forked", "agentId": "a1"});
        home.save_agent(&own, "a1", "auditor", None);
        home.save(&main);
        let ledgers = || (home.synced(), home.read(".claude/agentctl/extension-uses.jsonl"));
        let before = ledgers();
        assert_eq!(columns(&before.0, "via subagent_type"), ["skill auditor"]);

        fs::remove_file(home.path(DATABASE)).unwrap();
        fs::remove_file(home.path(".claude/projects/shop").join(lost)).unwrap();
        assert_eq!(ledgers(), before, "{lost}");
    }
}

#[test]
fn a_reader_beside_a_writer_notices_an_older_or_lost_database() {
    let home = Home::new();
    session_with(&home, "s1", &["one"]);
    home.synced();
    let older = fs::read(home.path(DATABASE)).unwrap();
    session_with(&home, "s2", &["two"]);
    home.synced();
    let lock = fs::File::open(home.path(DATA).join("lock")).unwrap();
    lock.lock().unwrap();
    let runs = || home.json(&["summary", "all", "--no-sync"])["windows"][0]["total"].clone();

    fs::write(home.path(DATABASE), &older).unwrap();
    assert_eq!(runs(), 2);
    assert_eq!(fs::read(home.path(DATABASE)).unwrap(), older);
    fs::remove_file(home.path(DATABASE)).unwrap();
    assert_eq!(runs(), 2);
}

#[test]
fn a_large_sync_gives_the_ledger_that_hooks_give() {
    let ledgers = [false, true].map(|by_hooks| {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        home.delegate(&mut main, "helper");
        let call = main.call("Read", json!({}));
        main.result(&call, &"x".repeat(3 << 20));
        // The copy is the smaller, so a sync reads and joins it first.
        let mut copy = crate::common::branch(&main, "s2", 60_000);
        copy.records.truncate(main.records.len() - 2);
        home.delegate(&mut copy, "reviewer");
        for transcript in [home.save(&main), home.save(&copy)] {
            if by_hooks {
                home.hook(&transcript, "Stop");
            }
        }
        columns(&home.synced(), "session_id subagent_type status output_tokens")
    });
    assert_eq!(ledgers, [["s1 helper ok 200", "s2 reviewer ok 200"]; 2]);
}
