//! `report` on Claude Code's transcripts.

use std::fs;

use serde_json::{Value, json};

use crate::common::{CONFIG, assert_mentions, branch, columns, forget_transcripts, launch, wake};
use crate::support::clock::{DAY, HOUR, MINUTE, SECOND};
use crate::support::compose::Script;
use crate::support::{Home, json_lines};

const FILES: [&str; 7] =
    ["eval.jsonl", "report.html", "report.txt", "summary.csv", "summary.json", "trace.json", "trace.jsonl"];
const AGENT: &str = "a0123456789abcdef";

/// Every file in a report's folder, by name.
pub fn files(home: &Home, folder: &str) -> Vec<(String, String)> {
    let names = fs::read_dir(home.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), home.read(&format!("{folder}/{name}")))).collect()
}

/// Some fields of one object, as a text.
pub fn fields(object: &Value, keys: &str) -> String {
    columns(std::slice::from_ref(object), keys).remove(0)
}

pub fn rules(summary: &Value) -> String {
    columns(summary["findings"].as_array().unwrap(), "failure_type").join(" ")
}

/// Bash fails in this many steps in a row.
pub fn fail(log: &mut Script, steps: usize) {
    for _ in 0..steps {
        let input = json!({"command": log.fresh_id()});
        let call = log.call("Bash", input);
        log.error(&call, "Exit code 1");
    }
}

/// Session `s1`: an agent that works, one that fails below another, failing commands and a slow one.
fn troubled() -> Home {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    home.delegate(&mut main, "explorer");
    let (call, mut lead) = launch(&mut main, "lead", AGENT);
    let (inner_call, mut inner) = launch(&mut lead, "flaky", "a1");
    inner.api_error();
    lead.notify(&inner_call, "a1", "failed");
    lead.say("It failed.");
    main.now = lead.now + SECOND;
    main.notify(&call, AGENT, "completed");
    fail(&mut main, 3);
    let slow = main.call("Bash", json!({"command": "make"}));
    main.now += 45 * SECOND;
    main.result(&slow, "Built.");
    main.say("Done.");
    home.save_agent(&lead, AGENT, "lead", Some(&call));
    home.save_agent(&inner, "a1", "flaky", Some(&inner_call));
    home.save(&main);
    home
}

#[test]
fn the_terminal_has_the_findings_and_the_tree() {
    insta::assert_snapshot!(troubled().run(&["report", "s1"]));
}

#[test]
fn seven_files_have_the_same_bytes_whenever_they_are_made() {
    let mut home = troubled();
    let printed = home.json(&["report", "s1"]);
    let first = files(&home, ".claude/agentctl/reports/s1");
    assert_eq!(first.iter().map(|(name, _)| name).collect::<Vec<_>>(), FILES);
    assert_eq!(serde_json::from_str::<Value>(&first[4].1).unwrap(), printed);
    home.now += 3 * DAY;
    home.ok(&["report", "s1", "--out", "again", "--data-dir", "fresh"]);
    assert_eq!(files(&home, "again"), first);
}

#[test]
fn the_files_tell_one_story() {
    let home = troubled();
    let summary = home.json(&["report", "s1", "--out", "out"]);
    let events = json_lines(&home.read("out/trace.jsonl"));
    let calls = events.iter().filter(|event| event["type"] == "tool_call").count();
    assert_eq!((calls, &summary["tool_call_count"]), (8, &json!(8)));

    let trace: Value = serde_json::from_str(&home.read("out/trace.json")).unwrap();
    let tree = columns(trace["agents"].as_array().unwrap(), "name parent");
    assert_eq!(tree, ["main null", "explorer 0", "lead 0", "flaky 2"]);

    let sheet = home.read("out/summary.csv");
    let (header, row) = sheet.trim().split_once('\n').unwrap();
    let cell = |name| header.trim().split(',').zip(row.split(',')).find(|(key, _)| *key == name).unwrap().1;
    assert_eq!(["tool_call_count", "error_findings", "warning_findings"].map(cell), ["8", "1", "1"]);

    let cases = json_lines(&home.read("out/eval.jsonl"));
    assert_eq!(columns(&cases, "target"), ["S01", "F04"]);
    assert_mentions(cases[1]["input"].as_str().unwrap(), &["main: tool_result Bash failure"]);
}

#[test]
fn evidence_names_the_line_that_holds_the_event() {
    let home = troubled();
    let summary = home.json(&["report", "s1", "--out", "out"]);
    assert_eq!(rules(&summary), "S01 F04 T01 T01 T01 F08");
    let events = json_lines(&home.read("out/trace.jsonl"));
    for place in
        summary["findings"].as_array().unwrap().iter().flat_map(|it| it["evidence"].as_array().unwrap())
    {
        let index = |key: &str| place[key].as_u64().unwrap() as usize - 1;
        let (event, records) =
            (&events[index("seq")], json_lines(&home.read(place["file"].as_str().unwrap())));
        assert_eq!(fields(event, "seq file line"), fields(place, "seq file line"));
        assert_eq!(records[index("line")]["timestamp"], event["ts"]);
        assert_mentions(
            &records[index("line")].to_string(),
            &[event["call_id"].as_str().unwrap_or("API Error")],
        );
    }
}

#[test]
fn subagents_agree_with_the_ledger() {
    let home = troubled();
    let keys =
        "tool_use_id parent_tool_use_id subagent_type status duration_ms tool_calls output_tokens cost_usd";
    let mut reported = columns(home.json(&["report", "s1"])["agents"].as_array().unwrap(), keys);
    let mut recorded = columns(&home.synced(), keys);
    reported.sort();
    recorded.sort();
    assert_eq!((reported.len(), reported), (3, recorded));
}

#[test]
fn every_layout_nests_the_subagents_calls() {
    for layout in ["inline", "flat", "folder"] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        let call = main.call_agent("helper", "Work");
        let mut own = main.subagent(AGENT);
        own.prompt("Work");
        fail(&mut own, 1);
        own.say("It fails.");
        main.now = own.now;
        match layout {
            "inline" => {
                own.records
                    .iter_mut()
                    .for_each(|record| _ = record.as_object_mut().unwrap().remove("agentId"));
                main.records.extend(own.records);
            }
            "flat" => _ = home.write(&format!(".claude/projects/shop/agent-{AGENT}.jsonl"), own.text()),
            _ => _ = home.save_agent(&own, AGENT, "helper", Some(&call)),
        }
        if layout == "inline" {
            _ = main.result(&call, "It fails.")
        } else {
            main.finished(&call, AGENT)
        }
        main.say("Done.");
        home.save(&main);
        let known = home.json(&["report", "s1"]);
        fs::rename(home.path(".claude/projects/shop"), home.path("elsewhere")).unwrap();
        for summary in [known, home.json(&["report", "elsewhere/s1.jsonl"])] {
            assert_eq!(
                fields(&summary, "turn_count step_count tool_call_count total_tokens"),
                "1 4 2 5240",
                "{layout}"
            );
            assert_eq!(summary["findings"][0]["message"], "Bash failed in helper", "{layout}");
        }
    }
}

#[test]
fn a_workflows_agent_and_a_resumed_one_count_once() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "helper", AGENT);
    own.say("Once.");
    main.now += SECOND;
    main.notify(&call, AGENT, "completed");
    let again = wake(&mut main, AGENT);
    own.now = main.now;
    own.prompt("Once more");
    fail(&mut own, 1);
    own.say("Twice.");
    main.now += SECOND;
    main.notify(&again, AGENT, "completed");
    let mut worker = main.subagent("a2");
    worker.prompt("A part");
    worker.say("Done.");
    let stem = ".claude/projects/shop/s1/subagents/workflows/wf_1/agent-a2";
    home.write(&format!("{stem}.jsonl"), worker.text());
    home.write(&format!("{stem}.meta.json"), r#"{"agentType":"workflow-subagent"}"#);
    home.save_agent(&own, AGENT, "helper", Some(&call));
    home.save(&main);
    let summary = home.json(&["report", "s1"]);
    let runs = columns(summary["agents"].as_array().unwrap(), "via status tool_calls");
    assert_eq!(runs, ["tool ok 0", "resume ok 1", "workflow ok 0"]);
    assert_eq!((&summary["step_count"], &*rules(&summary)), (&json!(6), "T01"));
}

#[test]
fn a_branch_is_not_blamed_for_what_it_inherited() {
    let home = Home::new();
    let mut original = home.session("s1", HOUR);
    fail(&mut original, 3);
    original.say("Stuck.");
    let mut copy = branch(&original, "s2", MINUTE);
    copy.prompt("Another way.");
    copy.say("Done.");
    home.save(&original);
    home.save(&copy);
    assert_eq!(rules(&home.json(&["report", "s1"])), "F04 T01 T01 T01");
    let summary = home.json(&["report", "s2"]);
    assert_eq!(fields(&summary, "turn_count step_count tool_call_count findings"), "1 1 0 []");
    assert_eq!(summary["integrity"]["inherited_events"], 11);
}

#[test]
fn damage_is_listed_and_no_finding_rests_on_it() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * DAY);
    let call = main.call("Bash", json!({"command": "ls"}));
    let result = main.result(&call, "Listed.").to_string();
    main.say("Done.");
    for (stand_in, found, skipped) in [("", "F01", 0), (&result[..60], "", 1), ("\0\0\0", "", 1)] {
        home.write("loose/s1.jsonl", main.text().replace(&result, stand_in));
        let summary = home.json(&["report", "loose/s1.jsonl"]);
        assert_eq!((&*rules(&summary), &summary["integrity"]["skipped_lines"]), (found, &json!(skipped)));
    }
    assert_mentions(
        &home.read(".claude/agentctl/reports/s1/report.txt"),
        &["1 damaged line", "s1.jsonl:3: NUL"],
    );
}

#[test]
fn a_slow_command_is_told_apart_from_a_wait_for_permission() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * HOUR);
    for seconds in [400, 4000] {
        let call = main.call("Bash", json!({"command": "make", "timeout": 600_000}));
        main.now += seconds * SECOND;
        main.result(&call, "Built.");
    }
    home.save(&main);
    assert_eq!(
        fields(&home.json(&["report", "s1"])["findings"][0], "severity message"),
        "warning 2 calls of Bash took over 30 s, the longest 4000 s (likely a permission prompt); another ran for 400 s"
    );
}

#[test]
fn the_config_moves_thresholds_and_switches_rules_off() {
    let home = troubled();
    for (settings, found) in [
        ("off = ['T01', 'S01']", "F04 F08"),
        ("off = ['T01']\nF04.steps = 4\nF08.tools.Bash = 60", "S01"),
        ("off = ['T01', 'F04']\nwaiting_tools = ['Bash']\nS02.tool_calls = 0", "S01 S02 S02"),
    ] {
        home.write(CONFIG, format!("[rules]\n{settings}\n"));
        assert_eq!(rules(&home.json(&["report", "s1"])), found, "{settings}");
    }
    for mistake in ["off = ['F06']", "F04.steps = 0", "F04.step = 4"] {
        home.write(CONFIG, format!("[rules]\n{mistake}\n"));
        assert_mentions(&home.run(&["report", "s1"]).exits(2).stderr, &["config.toml:2", mistake]);
    }
}

#[test]
fn fail_on_counts_that_severity_and_worse() {
    let home = troubled();
    for (off, statuses) in [("", [1, 1, 1]), ("'S01'", [0, 1, 1]), ("'S01', 'F04'", [0, 0, 1])] {
        home.write(CONFIG, format!("rules.off = [{off}]"));
        let status = |severity| home.run(&["report", "s1", "--fail-on", severity]).status;
        assert_eq!(["error", "warning", "info"].map(status), statuses, "{off}");
    }
}

#[cfg(unix)]
#[test]
fn a_session_that_cannot_be_found_gets_a_clear_error() {
    let home = troubled();
    home.save(&home.session("s12", HOUR));
    assert_eq!(home.json(&["report", "s1"])["session_id"], "s1");
    home.write("notes.jsonl", "{\"note\": 1}\n");
    home.write("empty.jsonl", "");
    let error = |wanted: &str| format!("$ report {wanted}\n{}\n", home.run(&["report", wanted]).exits(2));
    let errors = ["nope", "s", "notes.jsonl", "empty.jsonl", "absent.jsonl"].map(error).concat();
    forget_transcripts(&home);
    insta::assert_snapshot!(errors + &error("s1"));
}
