//! How runs end and what they cost, in the forms that have no plain result.

use serde_json::{Value, json};

use crate::common::{columns, launch};
use crate::support::Home;
use crate::support::clock::{self, DAY, HOUR};
use crate::support::compose::Script;

fn failed_subagents(home: &Home) -> Vec<String> {
    let mut findings = home.json(&["report", "s1"])["findings"].as_array().unwrap().clone();
    findings.retain(|finding| finding["failure_type"] == "S01");
    columns(&findings, "message")
}

#[test]
fn a_workflow_agent_ends_with_its_schema_or_as_the_journal_says() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * DAY);
    main.say("Started.");
    let folder = ".claude/projects/shop/s1/subagents/workflows/wf_1";
    for (name, tool) in [("answers", "StructuredOutput"), ("capped", "Bash")] {
        let mut own = main.subagent(name);
        own.prompt("Count them");
        let call = own.call(tool, json!({}));
        own.result(&call, "Done")["toolEndsTurn"] = (name == "answers").into();
        home.write(&format!("{folder}/agent-{name}.jsonl"), own.text());
        home.write(&format!("{folder}/agent-{name}.meta.json"), json!({"agentType": name}).to_string());
    }
    home.save(&main);
    assert_eq!(columns(&home.synced(), "subagent_type status"), ["answers ok", "capped unfinished"]);

    home.write(&format!("{folder}/journal.jsonl"), "{\"type\":\"failed\",\"agentId\":\"capped\"}\n");
    assert_eq!(columns(&home.synced(), "subagent_type status"), ["answers ok", "capped error"]);
    assert_eq!(failed_subagents(&home), ["The subagent capped was cut off"]);
}

#[test]
fn a_completed_run_that_was_cut_off_or_silent_is_a_finding() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    for (name, details) in
        [("capped", json!({"turnLimit": {"turns": 2}})), ("silent", json!({"content": []}))]
    {
        let call = main.call_agent(name, "Work");
        main.result(&call, "A note from the harness.")["toolUseResult"] = details;
    }
    launch(&mut main, "quiet", "a1");
    main.prompt("<task-notification><task-id>a1</task-id><status>completed</status></task-notification>");
    home.save(&main);
    assert_eq!(columns(&home.synced(), "status cause"), ["ok turn-limit", "ok no-answer", "ok no-answer"]);
    assert_eq!(failed_subagents(&home).len(), 3);
}

fn spawn_in_pane(home: &Home, main: &mut Script, name: &str, agent_type: &str) -> Script {
    let call = main.call("Agent", json!({"subagent_type": agent_type, "name": name, "prompt": "Go"}));
    main.result(&call, "Spawned.")["toolUseResult"] =
        json!({"status": "teammate_spawned", "name": name, "team_name": "crew", "is_splitpane": true});
    let mut own = Script::new(&format!("pane-{name}"), &home.path("shop").to_string_lossy(), main.now);
    own.records.push(json!({"type": "agent-setting", "agentSetting": agent_type}));
    own.prompt("Go");
    own.say("On it.");
    own
}

#[test]
fn a_teammate_in_a_pane_is_one_run_whichever_hook_comes_first() {
    for first in ["s1", "pane-ann"] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        for (name, agent_type, reason) in [("ann", "critic", "available"), ("fay", "flaky", "failed")] {
            let mut own = spawn_in_pane(&home, &mut main, name, agent_type);
            for record in &mut own.records[1..] {
                record["teamName"] = "crew".into();
                record["agentName"] = name.into();
            }
            home.save(&own);
            main.now = own.now + 100;
            let idle = json!({"type": "idle_notification", "from": name, "idleReason": reason, "timestamp": clock::iso(main.now)});
            main.prompt(&format!("<teammate-message teammate_id=\"{name}\">\n{idle}\n</teammate-message>"));
        }
        let lead = home.save(&main);
        home.hook(&lead.with_file_name(format!("{first}.jsonl")), "Stop");
        home.hook(&lead, "Stop");
        let runs = columns(&home.ledger(), "subagent_type status output_tokens");
        assert_eq!(runs, ["critic ok 100", "flaky error 100"], "{first} first");
        assert_eq!(home.synced().len(), 2);
        let report = home.json(&["report", "s1"]);
        assert_eq!((&report["step_count"], &report["tokens_complete"]), (&json!(2), &json!(true)));
    }
}

/// The ledger line of an agent whose one response has `extra` in its usage.
fn charged(extra: Value, tool: &str) -> Value {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "helper", "a1");
    own.model = "openrouter/anthropic/claude-sonnet-4.5".into();
    own.usage = [1_000_000, 0, 0, 0];
    own.call(tool, json!({}));
    let usage = own.records.last_mut().unwrap()["message"]["usage"].as_object_mut().unwrap();
    usage.extend(extra.as_object().unwrap().clone());
    main.notify(&call, "a1", "completed");
    home.save_agent(&own, "a1", "helper", Some(&call));
    home.save(&main);
    home.synced().remove(0)
}

#[test]
fn charges_beside_the_usage_are_counted_or_said_to_be_missing() {
    let iterations = json!([
        {"type": "message", "input_tokens": 1_000_000},
        {"type": "advisor_message", "model": "claude-mythos-5", "input_tokens": 1_000_000},
    ]);
    let runs = [
        charged(json!({"iterations": iterations}), "Read"),
        charged(json!({"server_tool_use": {"web_search_requests": 5}}), "Read"),
        charged(json!({}), "WebSearch"),
    ];
    assert_eq!(columns(&runs, "cost_usd tokens_complete"), ["13.0 true", "3.05 true", "3.0 false"]);
}

#[test]
fn an_observer_is_a_run_though_nothing_called_it() {
    let home = Home::new();
    let main = home.session("s1", HOUR);
    let mut own = main.subagent("a1");
    own.prompt("Watch");
    own.say("Nothing to report.");
    home.save(&main);
    let meta = home.save_agent(&own, "a1", "watcher", None).with_extension("meta.json");
    std::fs::write(meta, json!({"agentType": "watcher", "isObserver": true}).to_string()).unwrap();
    assert_eq!(
        columns(&home.synced(), "subagent_type via status output_tokens"),
        ["watcher observer ok 100"]
    );
}

#[test]
fn silence_is_no_failure_after_a_handback_or_in_an_observer() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    for (name, tool) in [("hands-back", "SubagentHandback"), ("silent", "Read")] {
        let (call, mut own) = launch(&mut main, name, name);
        let last = own.call(tool, json!({}));
        own.result(&last, "Done.");
        own.say("");
        home.save_agent(&own, name, name, Some(&call));
        main.now = own.now;
        main.prompt(&format!(
            "<task-notification><task-id>{name}</task-id><status>completed</status></task-notification>"
        ));
    }
    let mut observer = main.subagent("a1");
    observer.prompt("Watch.");
    observer.say("");
    let meta = home.save_agent(&observer, "a1", "watcher", None).with_extension("meta.json");
    std::fs::write(meta, json!({"agentType": "watcher", "isObserver": true}).to_string()).unwrap();
    home.save(&main);
    assert_eq!(columns(&home.synced(), "via status"), ["tool ok", "tool ok", "observer ok"]);
    assert_eq!(failed_subagents(&home), ["The subagent silent finished with no answer"]);
}
