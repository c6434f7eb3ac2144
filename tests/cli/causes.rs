//! Why things failed, in every form of the report.

use serde_json::{Value, json};

use crate::common::{DATABASE, assert_mentions, columns, forget_transcripts};
use crate::support::clock::HOUR;
use crate::support::{Home, json_lines};

/// What `/observe` shows in a session of the project `shop`.
pub fn observe(home: &Home, session: &str) -> String {
    let transcript = home.path(&format!(".claude/projects/shop/{session}.jsonl"));
    let answer =
        home.feed(&["hook"], crate::support::hook_event(&transcript, "UserPromptExpansion")).exits(0);
    serde_json::from_str::<Value>(&answer.stdout).unwrap()["reason"].as_str().unwrap().into()
}

fn troubled() -> Home {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    for _ in 0..2 {
        let call = main.call_agent("reviwer", "Review");
        main.error(&call, "Agent type 'reviwer' not found. Available agents: reviewer");
        let call = main.call("Read", json!({"file_path": "notes.md"}));
        main.result(&call, "Notes.");
    }
    for _ in 0..3 {
        let call = main.call("Bash", json!({"command": "pytest -q"}));
        main.error(&call, "Exit code 127\npytest: command not found");
    }
    main.say("Trying something else.");
    for error in ["Exit code 1", "Exit code 143\nCommand timed out after 2m", "It broke"] {
        main.prompt("Go on.");
        let call = main.call("Bash", json!({"command": "make"}));
        main.error(&call, error);
        main.say("No luck.");
    }
    main.prompt("Again.");
    main.api_error();
    main.records.last_mut().unwrap()["message"]["content"][0]["text"] = "API Error: 401 invalid key".into();
    home.save(&main);
    home
}

fn causes(summary: &Value, rule: &str) -> Vec<String> {
    let mut findings = summary["findings"].as_array().unwrap().clone();
    findings.retain(|finding| finding["failure_type"] == rule);
    columns(&findings, "cause")
}

#[test]
fn a_finding_has_the_cause_that_its_events_agree_on() {
    let summary = troubled().json(&["report", "s1"]);
    assert_eq!(causes(&summary, "S01"), ["unknown-agent"; 2]);
    assert_eq!(causes(&summary, "F07"), ["http-401"]);
    assert_eq!(causes(&summary, "F03"), ["exit-127"]);
    assert_eq!(causes(&summary, "F04"), ["exit-127"]);
    assert_eq!(causes(&summary, "F09"), ["null"]);
    assert_eq!(causes(&summary, "T01")[5..], ["exit-1", "timeout", "null"]);
}

#[test]
fn findings_on_the_same_calls_fold_into_one_line() {
    let home = troubled();
    insta::assert_snapshot!(format!("{}\n{}", home.ok(&["report", "s1"]), observe(&home, "s1")));
}

#[test]
fn every_file_gives_the_cause_and_only_captured_ones_the_quote() {
    let home = troubled();
    home.ok(&["report", "s1", "--out", "out"]);
    for name in ["report.html", "report.txt", "summary.json", "eval.jsonl"] {
        assert_mentions(&home.read(&format!("out/{name}")), &["http-401", "/login"]);
    }
    for text in
        [home.read("out/trace.json"), home.read("out/trace.jsonl"), home.ok(&["export", "--format", "otlp"])]
    {
        assert_mentions(&text, &["exit-127"]);
        assert!(!text.contains("pytest"));
    }
    assert_eq!(json_lines(&home.read("out/eval.jsonl"))[0]["metadata"]["cause"], "unknown-agent");
    home.ok(&["report", "s1", "--out", "out", "--capture-content"]);
    assert_mentions(
        &home.read("out/report.txt"),
        &["call: pytest -q", "error: Exit code 127 pytest: command not"],
    );
}

#[test]
fn a_summary_stored_before_there_were_causes_still_reads() {
    let home = troubled();
    let mut old = home.json(&["sessions"])["sessions"][0].clone();
    for finding in old["findings"].as_array_mut().unwrap() {
        finding.as_object_mut().unwrap().retain(|key, _| key != "cause" && key != "advice");
    }
    forget_transcripts(&home);
    let history = rusqlite::Connection::open(home.path(DATABASE)).unwrap();
    history.execute("UPDATE summaries SET json = ?", [old.to_string()]).unwrap();
    assert_eq!(causes(&home.json(&["sessions"])["sessions"][0], "F07"), ["null"]);
}

#[test]
fn the_page_folds_findings_as_the_terminal_does() {
    let home = troubled();
    home.ok(&["report", "s1", "--out", "out"]);
    let page = home.read("out/report.html");
    assert_eq!(page.matches("<article").count(), 5);
    assert_mentions(&page, &["Also on these calls: repeated call"]);
}

#[cfg(unix)]
#[test]
fn only_a_terminal_gets_the_masked_quotes() {
    let home = troubled();
    home.write(crate::common::CONFIG, "redact = ['reviewer']");
    let shown = crate::privacy::at_a_terminal(&home, &["report", "s1", "--out", "out"]);
    assert_mentions(&shown, &["call: pytest -q", "pytest: command not found", "Available"]);
    assert!(!shown.contains("reviewer"), "{shown}");
    for (name, text) in crate::report::files(&home, "out") {
        assert!(!text.contains("pytest"), "{name}");
    }
    assert!(!home.ok(&["report", "s1"]).contains("pytest"));
}

#[test]
fn trying_again_while_auto_mode_is_unavailable_is_not_pushing_on_a_denial() {
    for (reason, found) in [("the model is temporarily unavailable", 0), ("too risky", 1)] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        for _ in 0..3 {
            let call = main.call("Bash", json!({"command": "make"}));
            main.error(&call, &format!("Permission for this action was denied: {reason}"));
        }
        home.save(&main);
        assert_eq!(causes(&home.json(&["report", "s1"]), "L02").len(), found, "{reason}");
    }
}

#[test]
fn a_hook_that_timed_out_failed_and_one_that_was_cancelled_did_not() {
    for (timed_out, found) in [(true, vec!["timeout"]), (false, vec![])] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        main.say("Done.");
        main.attach(json!({"type": "hook_cancelled", "hookName": "Stop", "timedOut": timed_out}));
        home.save(&main);
        assert_eq!(causes(&home.json(&["report", "s1"]), "H01"), found);
    }
}

#[test]
fn context_added_at_a_subagents_stop_blocks_it_once() {
    for (event, stops, found) in [("SubagentStop", 3, 1), ("SubagentStop", 2, 0), ("PostToolUse", 3, 0)] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        let call = main.call_agent("helper", "Help");
        let mut own = main.subagent("a1");
        for _ in 0..stops {
            own.say("Done.");
            for _ in 0..2 {
                own.attach(
                    json!({"type": "hook_additional_context", "hookEvent": event, "content": ["Noted."]}),
                );
            }
        }
        main.finished(&call, "a1");
        home.save(&main);
        home.save_agent(&own, "a1", "helper", Some(&call));
        assert_eq!(causes(&home.json(&["report", "s1"]), "H01").len(), found, "{event} {stops}");
    }
}
