//! A damaged line never costs its neighbours, and is reported by file and line.

use serde_json::json;

use crate::common::*;
use crate::support::Home;
use crate::support::clock::HOUR;

const MAIN: &str = ".claude/projects/shop/s1.jsonl";

/// A prompt, then three calls with their results: lines 2 and 3, 4 and 5, 6 and 7.
fn three_runs(home: &Home) -> Vec<String> {
    let mut main = home.session("s1", HOUR);
    for name in ["first", "second", "third"] {
        let call = main.call_agent(name, "MARK");
        main.result(&call, "Done.");
    }
    main.text().split_inclusive('\n').map(Into::into).collect()
}

/// Syncs the three runs with line 4 changed, and returns the lines reported and that run's description.
#[track_caller]
fn survive(change: impl Fn(&str) -> Vec<u8>) -> (Vec<String>, String) {
    let home = Home::new();
    let lines = three_runs(&home);
    home.write(MAIN, [lines[..3].concat().into(), change(&lines[3]), lines[4..].concat().into()].concat());
    let ran = home.run(&["sync", "--json"]).exits(0);
    let counts: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let reported = columns(counts["skipped"].as_array().unwrap(), "line");
    assert_eq!(counts["lines_skipped"], reported.len());
    reported.iter().for_each(|line| assert_mentions(&ran.stderr, &[&format!("{MAIN}:{line}: ")]));
    assert_eq!(columns(&home.ledger(), "subagent_type status"), ["first ok", "second ok", "third ok"]);
    (reported, columns(&home.ledger(), "description").remove(1))
}

#[test]
fn what_cannot_be_read_is_reported_and_the_record_after_it_is_kept() {
    let deep = "[".repeat(5000) + "\n";
    for junk in ["not JSON\n", "[1, 2]\n", "\0\0\0\0", r#"{"type":"user","message":{"content":"to"#, &deep] {
        assert_eq!(survive(|line| format!("{junk}{line}").into()).0, ["4"], "{junk:.40}");
    }
}

#[test]
fn odd_but_whole_records_are_no_damage() {
    for (from, to) in [
        ("\n", "\r\n\n"),
        ("\n", ""),
        (r#"{"parentUuid""#, "\u{feff}{\"parentUuid\""),
        ("\":", "\" :\t"),
        ("\"Agent\"", r#""\u0041gent""#),
        (r#""type":"assistant""#, r#""type":"user","type":"assistant""#),
    ] {
        assert_eq!(survive(|line| line.replace(from, to).into()), (vec![], "MARK".into()), "{to}");
    }
}

#[test]
fn broken_text_becomes_a_replacement_character() {
    for broken in [&b"\xff"[..], br"\ud83d"] {
        let spoil = |line: &str| line.split("MARK").map(str::as_bytes).collect::<Vec<_>>().join(broken);
        assert_eq!(survive(spoil), (vec![], "\u{fffd}".into()));
    }
}

#[test]
fn a_call_with_a_spoiled_time_counts_even_as_the_first_new_line() {
    let home = Home::new();
    let lines = three_runs(&home);
    let path = home.write(MAIN, lines[..3].concat());
    home.hook(&path, "Stop");
    append(&path, lines[3].replace("2026-", "never-") + &lines[4]);
    assert_eq!(columns(&home.synced(), "subagent_type status"), ["first ok", "second ok"]);
}

#[test]
fn a_result_written_before_its_call_is_found_across_reads() {
    let home = Home::new();
    let mut lines = three_runs(&home);
    lines.swap(3, 4);
    let path = home.write(MAIN, lines[..4].concat());
    home.hook(&path, "Stop");
    append(&path, lines[4..].concat().trim_end());
    assert_eq!(columns(&home.synced(), "status"), ["ok"; 3]);
}

#[test]
fn damage_met_by_the_hook_is_told_once_by_the_next_command() {
    let home = Home::new();
    let path = home.write(MAIN, three_runs(&home).concat());
    home.hook(&path, "Stop");
    append(&path, "junk\n");
    home.hook(&path, "Stop");
    assert_mentions(&home.run(&["summary"]).exits(0).stderr, &["s1.jsonl:8: "]);
    assert_eq!(home.run(&["summary"]).stderr, "");
}

#[test]
fn a_file_rewritten_in_place_is_read_again_and_loses_nothing() {
    let home = Home::new();
    let lines = three_runs(&home);
    for kept in [&lines[..3], &lines[3..], &[]] {
        home.write(MAIN, kept.concat());
        home.ok(&["sync"]);
    }
    assert_eq!(columns(&home.ledger(), "subagent_type"), ["first", "second", "third"]);
}

#[test]
fn damaged_agent_files_leave_the_run_with_a_lower_bound() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "reviewer", "a1");
    own.say("Done.");
    home.save(&main);
    let path = home.save_agent(&own, "a1", "reviewer", Some(&call));
    append(&path, "{\"type\":\"assis\n");
    std::fs::write(path.with_extension("meta.json"), "{\"agentTy").unwrap();
    assert_mentions(&home.run(&["sync"]).exits(0).stderr, &["agent-a1.jsonl:3: ", "agent-a1.meta.json:1: "]);
    assert_eq!(
        columns(&home.ledger(), "subagent_type output_tokens tokens_complete"),
        ["reviewer 100 false"]
    );
}

#[test]
fn bad_lines_of_the_older_ledger_are_reported() {
    let home = Home::new();
    let good = json!({"ts": "2026-06-14T08:00:00Z", "session_id": "s", "tool_use_id": "t", "status": "ok"});
    home.write(OLDER_LEDGER, format!("{{\"ts\":\n{{\"ts\":1}}\n{good}"));
    let stderr = home.run(&["sync"]).exits(0).stderr;
    assert_mentions(&stderr, &["logs/agent-invocations.jsonl:1: ", "; line 2: "]);
    assert_eq!(columns(&home.ledger(), "tool_use_id"), ["t"]);
}
