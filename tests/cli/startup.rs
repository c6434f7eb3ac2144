//! The first request, built-in tools and hooks.

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, forget_transcripts};
use crate::support::Home;
use crate::support::clock::{HOUR, Millis};
use crate::support::compose::Script;

const TOOLS: [(&str, usize); 2] = [("Bash", 4000), ("Workflow", 6000)];

/// Its first request has two bytes a token.
fn session(home: &Home, id: &str, ago: Millis, tools: &[(&str, usize)]) -> Script {
    let mut main = home.session(id, ago);
    main.records.clear();
    main.offer(&[("idle", "Does nothing.")]);
    main.instructions(&[("/work/CLAUDE.md", 3000)]);
    main.usage = [0, 10, 0, (5000 + tools.iter().map(|(_, bytes)| *bytes as u64).sum::<u64>()) / 2];
    let call = main.call("Bash", json!({"command": "ls"}));
    main.snapshot(2000, tools);
    main.result(&call, "Files.");
    main
}

fn rows(json: &Value, keys: &str) -> Vec<String> {
    columns(json.as_array().unwrap(), keys)
}

#[test]
fn the_first_request_is_split_and_sets_the_ratio_of_every_estimate() {
    let home = Home::new();
    home.define("other");
    let estimate =
        || home.json(&["summary"])["windows"][0]["unused_context_tokens_estimate"].as_u64().unwrap();
    let usual = estimate();
    home.save(&session(&home, "s1", HOUR, &TOOLS));
    assert_eq!(estimate(), 2 * usual);
    forget_transcripts(&home);
    let context = home.json(&["context"]);
    assert_eq!(context["startup"]["tokens"], 7500);
    assert_eq!(
        rows(&context["startup"]["parts"], "name tokens"),
        ["tools 5000", "instructions 1500", "system 1000", "other 0"]
    );
    assert_eq!(rows(&context["instructions"], "path tokens"), ["/work/CLAUDE.md 1500"]);
    assert_eq!(rows(&context["tools"], "name tokens uses"), ["Workflow 3000 0", "Bash 2000 1"]);
    assert_mentions(
        &home.ok(&["context"]),
        &["Unused: Workflow 3.0k", "agentctl disable Workflow --kind tool"],
    );
}

#[test]
fn context_is_about_the_current_folder_if_sessions_ran_there() {
    let home = Home::new();
    let mut older = session(&home, "here", 2 * HOUR, &TOOLS);
    for record in &mut older.records {
        record["cwd"] = json!(home.root);
    }
    home.save(&older);
    home.save(&session(&home, "elsewhere", HOUR, &TOOLS[..1]));
    let context = home.json(&["context"]);
    assert_eq!((&context["folder"], &context["startup"]["tokens"]), (&json!(home.root), &json!(7500)));
}

#[test]
fn a_built_in_tool_is_switched_off_by_name_proved_and_switched_on() {
    let home = Home::new();
    let settings = "{\n  \"permissions\": {\"deny\": [\"WebFetch\"]}\n}\n";
    home.write(".claude/settings.json", settings);
    home.save(&session(&home, "s1", HOUR, &TOOLS));
    assert_mentions(
        &home.run(&["disable", "Workflwo", "--kind", "tool"]).exits(2).stderr,
        &["did you mean `Workflow`"],
    );
    assert_ne!(home.run(&["disable", "Workflow"]).status, 0);
    assert_mentions(
        &home.run(&["disable", "Bash", "--kind", "tool", "--dry-run"]).stderr,
        &["Bash is in use: 1 call"],
    );
    assert_eq!(home.read(".claude/settings.json"), settings);

    home.ok(&["disable", "Workflow", "--kind", "tool"]);
    let written: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    assert_eq!(written["permissions"]["deny"], json!(["WebFetch", "Workflow"]));
    assert!(!home.ok(&["context"]).contains("To leave a tool out"));
    let proof = || rows(&home.json(&["disable"])["switches"], "kind confirmed tokens_saved");
    assert_eq!(proof(), ["tool null 3000"]);
    let list = home.read(".claude/agentctl/switches.toml");
    home.write(".claude/agentctl/switches.toml", list.replace("T12:00:00", "T11:10:00"));
    home.save(&session(&home, "s2", HOUR / 2, &TOOLS));
    assert_eq!(proof(), ["tool false 0"]);
    home.save(&session(&home, "s3", HOUR / 4, &TOOLS[..1]));
    assert_eq!(proof(), ["tool true 3000"]);
    home.ok(&["enable", "Workflow"]);
    assert_eq!(home.read(".claude/settings.json"), settings);
}

#[test]
fn hooks_that_fail_or_are_slow_are_listed() {
    let home = Home::new();
    let mut main = session(&home, "s1", HOUR, &TOOLS);
    main.hook("hook_success", "PostToolUse", "quick", 20);
    main.hook("hook_non_blocking_error", "PreToolUse", "missing", 5);
    main.hook("hook_cancelled", "PreToolUse", "sleep 9", 1000);
    main.hook("hook_success", "PreToolUse", "sleep 9", 900);
    home.save(&main);
    let hooks = rows(&home.json(&["context"])["hooks"], "command runs failures timeouts total_ms");
    assert_eq!(hooks, ["sleep 9 2 0 1 1900", "missing 1 1 0 5", "quick 1 0 0 20"]);
    assert_mentions(
        &rows(&home.json(&["report", "s1"])["findings"], "failure_type cause").join(", "),
        &["H01 timeout", "H01 null"],
    );
    let text = home.ok(&["context"]);
    assert!(
        text.contains("missing") && text.contains("leaves no record") && !text.contains("quick"),
        "{text}"
    );
}
