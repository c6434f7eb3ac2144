//! What a ledger line says, and what is carried into the ledger from elsewhere.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::common::*;
use crate::support::Home;
use crate::support::clock::{HOUR, iso};
use crate::support::compose::Script;

fn older_line(session: &str, call: &str, agent: &str) -> Value {
    json!({"ts": "2026-06-14T08:00:00Z", "session_id": session, "cwd": "~/shop", "tool_use_id": call,
        "subagent_type": agent, "description": "Old", "duration_ms": 20, "status": "ok", "caller": null})
}

#[test]
fn a_line_has_every_field() {
    let home = Home::new();
    session_with(&home, "s1", &["reviewer"]);
    insta::assert_snapshot!(format!("{:#}", home.synced()[0]));
}

#[cfg(unix)]
#[test]
fn a_new_data_folder_is_private() {
    let home = Home::new();
    session_with(&home, "s1", &["reviewer"]);
    home.ok(&["sync", "--data-dir", "~/data"]);
    let mode = |path| fs::metadata(home.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["data", "data/history.db", "data/agent-invocations.jsonl"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn a_sync_reads_only_what_is_new() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    home.delegate(&mut main, "reviewer");
    let (path, size) = (home.save(&main), main.text().len());
    let counts = || columns(&[home.json(&["sync"])], "files_read invocations_added");
    assert_eq!([counts(), counts()].concat(), ["2 1", "0 0"]);
    main.say("More.");
    append(&path, &main.text()[size..]);
    assert_eq!(home.json(&["sync"])["bytes_read"], main.text().len() - size);
}

#[test]
fn a_response_counts_once_at_its_largest() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "reviewer", "a1");
    own.calls(&[("Read", json!({})), ("Grep", json!({}))]);
    own.records[1]["message"]["usage"]["output_tokens"] = 1.into();
    own.say("Done.");
    own.records[3]["message"]["stop_reason"] = Value::Null;
    main.notify(&call, "a1", "completed");
    home.save(&main);
    home.save_agent(&own, "a1", "reviewer", Some(&call));
    assert_eq!(
        columns(&home.synced(), "input_tokens output_tokens tool_calls tokens_complete"),
        ["20 200 2 false"]
    );
}

#[test]
fn a_price_change_reprices_runs_whose_transcripts_are_gone() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    home.delegate(&mut main, "priced");
    main.model = "house-model".into();
    home.delegate(&mut main, "unpriced");
    let call = main.call_agent("untraced", "Work");
    main.result(&call, "Done.");
    home.save(&main);
    assert_eq!(columns(&home.synced(), "output_tokens cost_usd"), ["200 0.00516", "200 null", "null null"]);
    assert_mentions(&home.ok(&["summary"]), &["house-model"]);

    forget_transcripts(&home);
    home.write(
        CONFIG,
        "[prices]\nclaude-sonnet-4-5 = { output = 30 }\nhouse-model = { input = 0, output = 5 }",
    );
    assert_eq!(columns(&home.synced(), "cost_usd"), ["0.00816", "0.001", "null"]);
}

#[test]
fn the_older_ledger_is_taken_in_outranked_and_never_written() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let mut known = older_line("s1", &home.delegate(&mut main, "reviewer"), "Reviewer");
    known["team"] = "core".into();
    let text = format!("{}\n{known}\n{known}\n", older_line("gone", "t1", "veteran"));
    let path = home.write(OLDER_LEDGER, &text);
    let keys = "subagent_type source duration_ms team";
    home.save(&main);
    assert_eq!(columns(&home.synced(), keys), ["veteran legacy 20 null", "reviewer transcript 5050 core"]);
    assert_eq!(home.read(OLDER_LEDGER), text);

    append(&path, format!("{}\n", older_line("gone", "t2", "latecomer")));
    assert_eq!(columns(&home.synced(), keys)[2..], ["latecomer legacy 20 null"]);
}

#[test]
fn a_field_added_to_the_ledger_survives_a_rewrite() {
    let home = Home::new();
    session_with(&home, "s1", &["reviewer"]);
    let mut line = home.synced().remove(0);
    line["note"] = json!({"by": "me"});
    home.write(LEDGER, format!("{line}\n"));
    home.write(CONFIG, "origin = \"renamed\"");
    assert_eq!(columns(&home.synced(), "origin note"), [r#"renamed {"by":"me"}"#]);
}

#[test]
fn worktrees_fold_into_their_project_for_good() {
    let home = Home::new();
    home.write("shop/.git/worktrees/fix/HEAD", "");
    home.write("fix/.git", "gitdir: ../shop/.git/worktrees/fix\n");
    for (at, cwd) in ["fix", "shop/.claude/worktrees/gone", "shop/api"].into_iter().enumerate() {
        let cwd = home.path(cwd);
        let mut main = Script::new(&format!("s{at}"), cwd.to_str().unwrap(), home.now - HOUR);
        home.delegate(&mut main, "reviewer");
        home.save(&main);
    }
    let want = ["~/fix ~/shop", "~/shop/.claude/worktrees/gone ~/shop", "~/shop/api ~/shop"];
    assert_eq!(columns(&home.synced(), "cwd project"), want);
    fs::remove_dir_all(home.path("fix")).unwrap();
    fs::remove_file(home.path(DATABASE)).unwrap();
    assert_eq!(columns(&home.synced(), "cwd project"), want);
}

#[test]
fn no_secret_prompt_or_result_reaches_the_data_folder() {
    let home = Home::new();
    home.write(CONFIG, r"redact = ['TICKET-\d+']");
    let mut main = home.session("s1", HOUR);
    let call = main
        .call("Agent", json!({"description": "Try password=hunter2 on TICKET-77", "prompt": "confidential"}));
    main.result(&call, "confidential");
    home.save(&main);
    let mut older = older_line("gone", "t1", "veteran");
    older["description"] = "token=hunter2".into();
    home.write(OLDER_LEDGER, format!("{older}\n"));
    assert_eq!(
        columns(&home.synced(), "description"),
        ["token=[REDACTED]", "Try password=[REDACTED] on [REDACTED]"]
    );
    for entry in fs::read_dir(home.path(DATA)).unwrap().flatten() {
        let text = String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned();
        assert!(
            !["hunter2", "TICKET-77", "confidential"].iter().any(|secret| text.contains(secret)),
            "{entry:?}"
        );
    }
}

#[test]
fn a_session_begins_with_its_first_record_however_it_is_read() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let began = iso(main.now);
    main.records.push(json!({"type": "agent-setting", "agentSetting": "lead"}));
    home.hook(&home.save(&main), "Stop");
    main.now -= 500;
    main.offer(&[("lead", "Leads.")]);
    home.save(&main);
    assert_eq!(columns(&home.synced(), "ts"), [began]);
}
