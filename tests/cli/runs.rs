//! Which runs a transcript holds, how each started and how it ended.

use serde_json::json;

use crate::common::{branch, columns, launch, sorted_ledger, unused, wake};
use crate::support::clock::{DAY, HOUR, MINUTE, iso};
use crate::support::{Home, json_lines};

const AGENT: &str = "a0123456789abcdef";
const OTHER: &str = "afedcba9876543210";

#[test]
fn each_outcome_of_a_call_has_its_status() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let call = main.call("Task", json!({"description": "No type"}));
    main.finished(&call, AGENT);
    for (name, text) in [
        ("typo", "Agent type 'typo' not found."),
        ("rejected", "The user doesn't want to proceed with this tool use."),
        ("barred", "Permission to use Agent has been denied."),
    ] {
        let call = main.call_agent(name, "Work");
        main.error(&call, text);
    }
    for status in ["failed", "killed"] {
        let id = format!("a{}", main.fresh_id());
        let (call, _) = launch(&mut main, status, &id);
        main.notify(&call, &id, status);
    }
    main.call("TaskCreate", json!({"subagent_type": "no-agent"}));
    home.save(&main);
    assert_eq!(
        columns(&home.synced(), "subagent_type status"),
        [
            "general-purpose ok",
            "typo error",
            "rejected cancelled",
            "barred denied",
            "failed error",
            "killed cancelled"
        ]
    );
}

#[test]
fn a_run_with_no_outcome_is_running_then_unfinished_until_a_record_undoes_it() {
    let mut home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, _) = launch(&mut main, "slow", AGENT);
    home.save(&main);
    assert_eq!(columns(&json_lines(&home.ok(&["log", "--json"])), "status"), ["running"]);
    assert!(home.ledger().is_empty());

    home.now += DAY;
    assert_eq!(columns(&home.synced(), "status duration_ms"), ["unfinished null"]);
    main.now += DAY;
    main.say("Still waiting.");
    home.save(&main);
    assert!(home.synced().is_empty());
    main.notify(&call, AGENT, "completed");
    home.save(&main);
    assert_eq!(columns(&home.synced(), "status duration_ms"), [format!("ok {}", DAY + 20)]);
}

#[test]
fn the_agents_last_message_decides_where_the_parent_is_silent() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * DAY);
    for name in ["answers", "fails", "interrupted", "stops"] {
        let id = format!("a{}", main.fresh_id());
        let (call, mut own) = launch(&mut main, name, &id);
        match name {
            "answers" => own.say("Done."),
            "fails" => own.api_error(),
            "interrupted" => own.interrupt(),
            _ => drop(own.call("Read", json!({}))),
        }
        home.save_agent(&own, &id, name, Some(&call));
    }
    home.save(&main);
    assert_eq!(columns(&home.synced(), "status"), ["ok", "error", "cancelled", "unfinished"]);
}

#[test]
fn a_resume_is_a_run_with_its_share_of_the_tokens() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (first, mut own) = launch(&mut main, "writer", AGENT);
    own.say("Draft.");
    main.now += MINUTE;
    main.notify(&first, AGENT, "completed");
    let woken = wake(&mut main, AGENT);
    (own.now, own.usage[1]) = (main.now, 7);
    own.say("Second draft.");
    main.now += MINUTE;
    main.notify(&woken, AGENT, "failed");
    let resumed = main.call("Task", json!({"resume": AGENT}));
    (own.now, own.usage[1]) = (main.now, 3);
    own.say("Third draft.");
    main.finished(&resumed, AGENT);
    let message = main.call("SendMessage", json!({"to": "someone-at-work"}));
    main.result(&message, "Queued.");
    home.save(&main);
    home.save_agent(&own, AGENT, "writer", Some(&first));
    assert_eq!(
        columns(&home.synced(), "via subagent_type status output_tokens"),
        ["tool writer ok 100", "resume writer error 7", "resume writer ok 3"]
    );
}

#[test]
fn skills_workflows_and_agent_sessions_are_runs_and_helpers_are_not() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.records.extend(vec![json!({"type": "agent-setting", "agentSetting": "lead"}); 2]);
    home.save(&main);
    let mut work = |id: &str| {
        main.now += MINUTE;
        let mut own = main.subagent(id);
        own.prompt("Work");
        own.say("Done.");
        own
    };
    let mut skill = work(AGENT);
    skill.records[1]["attributionSkill"] = "audit".into();
    home.save_agent(&skill, AGENT, "auditor", None);
    let folder = ".claude/projects/shop/s1/subagents";
    home.write(&format!("{folder}/workflows/wf_1/agent-{OTHER}.jsonl"), work(OTHER).text());
    home.write(&format!("{folder}/workflows/wf_1/agent-{OTHER}.meta.json"), r#"{"agentType":"step"}"#);
    home.write(&format!("{folder}/workflows/wf_1/journal.jsonl"), work("journal").text());
    for helper in ["acompact-12ab", "aside_question-34cd", "a56ef78"] {
        home.write(&format!("{folder}/agent-{helper}.jsonl"), work(helper).text());
    }
    assert_eq!(
        columns(&home.synced(), "via subagent_type tool_use_id status output_tokens"),
        [
            "session lead s1 ok null".into(),
            format!("skill auditor agent-{AGENT} ok 100"),
            format!("workflow step agent-{OTHER} ok 100")
        ]
    );
}

#[test]
fn inline_and_flat_agent_messages_are_found_by_hook_and_sync() {
    let home = Home::new();
    let mut paths = Vec::new();
    for layout in ["inline", "flat"] {
        let mut main = home.session(layout, HOUR);
        let call = main.call("Task", json!({"subagent_type": layout, "prompt": "Dig"}));
        let mut own = main.subagent("1a2b3c4d");
        own.prompt("Dig");
        own.call("Grep", json!({}));
        own.say("Found.");
        main.now = own.now;
        if layout == "inline" {
            main.records.extend(own.records);
            main.result(&call, "Found.");
        } else {
            home.write(".claude/projects/shop/agent-1a2b3c4d.jsonl", own.text());
            main.finished(&call, "1a2b3c4d");
        }
        paths.push(home.save(&main));
    }
    paths.iter().for_each(|path| home.hook(path, "Stop"));
    for ledger in [home.ledger(), home.synced()] {
        assert_eq!(
            columns(&ledger, "subagent_type output_tokens tool_calls"),
            ["inline 200 1", "flat 200 1"]
        );
    }
}

#[test]
fn a_nested_run_names_its_parent_and_keeps_its_own_tokens() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (outer, mut own) = launch(&mut main, "Team Lead", AGENT);
    home.delegate(&mut own, "helper");
    own.usage[1] = 1;
    own.say("Done.");
    home.save_agent(&own, AGENT, "team-lead", Some(&outer));
    home.save(&main);
    assert_eq!(
        columns(&home.synced(), "subagent_type output_tokens parent_tool_use_id"),
        ["team-lead 101 null".into(), format!("helper 200 {outer}")]
    );
}

#[test]
fn a_teammate_counts_for_its_definition() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let call = main.call("Agent", json!({"name": "ada", "team_name": "core"}));
    main.result(&call, "Spawned.")["toolUseResult"] = json!({"status": "teammate_spawned", "name": "ada"});
    let mut own = main.subagent(AGENT);
    own.prompt("Join in");
    own.say("Done.");
    let meta = home.save_agent(&own, AGENT, "ada", None).with_extension("meta.json");
    std::fs::write(meta, r#"{"agentType":"ada","name":"ada","customAgentType":"tester"}"#).unwrap();
    home.save(&main);
    assert_eq!(columns(&home.synced(), "via subagent_type status output_tokens"), ["tool tester ok 100"]);
}

#[test]
fn an_agent_whose_parent_is_gone_is_still_in_use() {
    let home = Home::new();
    for name in ["called", "mate", "idle"] {
        home.define(name);
    }
    let mut main = home.session("s1", HOUR);
    home.delegate(&mut main, "called");
    let mut mate = main.subagent(AGENT);
    mate.say("Done.");
    let meta = home.save_agent(&mate, AGENT, "mate", None).with_extension("meta.json");
    std::fs::write(meta, r#"{"agentType":"mate","name":"mate"}"#).unwrap();
    assert_eq!(unused(&home), ["idle"]);
    assert_eq!(columns(&home.ledger(), "subagent_type status"), ["called ok", "general-purpose ok"]);
}

#[test]
fn a_fork_does_not_take_over_what_it_inherited() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (outer, mut own) = launch(&mut main, "lead", OTHER);
    home.delegate(&mut own, "helper");
    let call = own.call_agent("fork", "Try it");
    let mut fork = own.subagent(AGENT);
    fork.records = own.records.clone();
    fork.result(&call, "Fork started, working in the background");
    fork.now += MINUTE;
    fork.api_error();
    own.launched(&call, AGENT);
    own.say("Done.");
    home.save_agent(&fork, AGENT, "fork", Some(&call));
    home.save_agent(&own, OTHER, "lead", Some(&outer));
    home.save(&main);
    assert_eq!(
        columns(&home.synced(), "subagent_type status output_tokens parent_tool_use_id"),
        ["lead ok 300 null".into(), format!("helper ok 200 {outer}"), format!("fork error 0 {outer}")]
    );
}

#[test]
fn a_copied_call_stays_with_the_session_that_made_it_in_either_order() {
    for sign in ["named origin", "new times", "agent files"] {
        for order in [[0, 1], [1, 0]] {
            let home = Home::new();
            let mut original = home.session("original", HOUR);
            home.delegate(&mut original, "shared");
            let mut copy = branch(&original, "copy", MINUTE);
            for record in &mut copy.records {
                match sign {
                    "named origin" => record["requestSessionId"] = "original".into(),
                    "new times" => record["timestamp"] = iso(copy.now).into(),
                    _ => {}
                }
            }
            home.delegate(&mut copy, "own");
            original.now += 5 * MINUTE;
            original.say("The original goes on.");
            for at in order {
                home.hook(&home.save([&original, &copy][at]), "Stop");
            }
            assert_eq!(sorted_ledger(&home).len(), 2, "{sign} {order:?}");
            let mut runs = columns(&home.synced(), "session_id subagent_type duration_ms");
            runs.sort();
            assert_eq!(runs, ["copy own 5050", "original shared 5050"], "{sign} {order:?}");
        }
    }
}

#[test]
fn a_copy_gives_the_outcome_only_where_the_original_has_none() {
    let home = Home::new();
    let mut original = home.session("original", HOUR);
    let (background, _) = launch(&mut original, "back", AGENT);
    let foreground = original.call_agent("fore", "Work");
    let mut copy = branch(&original, "copy", MINUTE);
    copy.error(&foreground, "[Request interrupted by user for tool use]");
    copy.notify(&background, AGENT, "killed");
    home.save(&original);
    home.save(&copy);
    assert_eq!(columns(&home.synced(), "session_id status"), ["original cancelled"; 2]);

    original.now += 5 * MINUTE;
    original.finished(&foreground, OTHER);
    original.notify(&background, AGENT, "completed");
    copy.now += 10 * MINUTE;
    copy.say("The copy goes on.");
    home.save(&original);
    home.save(&copy);
    assert_eq!(columns(&home.synced(), "session_id status"), ["original ok"; 2]);
}

#[test]
fn calls_that_share_an_id_are_each_a_use() {
    let home = Home::new();
    for (session, agents) in [("s1", &["first", "second"][..]), ("s2", &["third"])] {
        let mut main = home.session(session, HOUR);
        for name in agents {
            home.define(name);
            let call = json!({"type": "tool_use", "id": "call_0", "name": "Agent", "input": {"subagent_type": name}});
            main.respond(vec![call], "tool_use");
            main.result("call_0", "Done.");
        }
        home.save(&main);
    }
    assert_eq!(unused(&home), [""; 0]);
    assert_eq!(columns(&home.ledger(), "session_id subagent_type"), ["s1 first", "s2 third"]);
}

#[test]
fn notifications_delivered_together_each_end_their_run() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * DAY);
    let notice = |id: &str| {
        launch(&mut main, "worker", id);
        format!(
            "<task-notification><task-id>{id}</task-id><status>failed</status><result>No.</result></task-notification>"
        )
    };
    let prompt = [AGENT, OTHER].map(notice).join("\n");
    main.record("attachment", json!({"attachment": {"type": "queued_command", "prompt": prompt}}));
    home.save(&main);
    assert_eq!(columns(&home.synced(), "status"), ["error"; 2]);
}
