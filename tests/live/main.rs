//! The real Claude Code, with agentctl installed, against a scripted model in a scratch home.
//!
//!     CLAUDE_BIN=/path/to/claude cargo test --test live -- --ignored
#![cfg(unix)]

mod extensions;
mod model;
mod problems;
mod reminder;
mod rescue;
#[path = "../support/mod.rs"]
mod support;
mod tune;

/// Where the transcript writer looks for the clock.
mod sys {
    pub use crate::support::clock;
}

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use model::{Model, Move, cue};
use serde_json::{Value, json};
use support::{Home, clock};

const SESSION: &str = "5c0ffee5-0000-4000-8000-000000000001";
/// Only so that a client that hangs cannot hang the test.
const GIVE_UP: Duration = Duration::from_secs(300);

struct Client {
    program: PathBuf,
    home: Home,
    model: Model,
}

impl Client {
    fn with_agentctl(parts: Vec<model::Part>) -> Self {
        let client = Self::new(parts);
        client.home.ok(&["install", "--scheduler", "none", "--observe"]);
        client
    }

    fn new(parts: Vec<model::Part>) -> Self {
        let program = std::env::var_os("CLAUDE_BIN")
            .expect("set CLAUDE_BIN to the `claude` program of the npm package @anthropic-ai/claude-code");
        let program = std::fs::canonicalize(&program)
            .unwrap_or_else(|error| panic!("CLAUDE_BIN is {program:?}: {error}"));
        let home = Home::new();
        home.write("shop/notes.md", "Notes.\n");
        for (agent, _) in parts.iter().filter(|(part, _)| *part != "main") {
            home.define(agent);
        }
        Self { program, home, model: Model::start(parts) }
    }

    /// A program whose environment leads the client to the scripted model.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> std::process::Command {
        let mut command = self.home.command(program);
        command.current_dir(self.home.path("shop")).env_remove("AGENTCTL_NOW").envs([
            ("ANTHROPIC_BASE_URL", &*self.model.url),
            ("ANTHROPIC_API_KEY", "placeholder"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
        ]);
        command.env("TMPDIR", &self.home.root);
        command
    }

    /// Runs the client to its end, and returns what it printed.
    fn run(&mut self, args: &[&str]) -> String {
        let mut command = self.command(&self.program);
        command.args(args);
        let ran = assert_cmd::Command::from_std(command).timeout(GIVE_UP).assert().success();
        self.home.now = clock::from_system(SystemTime::now());
        String::from_utf8_lossy(&ran.get_output().stdout).into_owned()
    }
}

fn delegate(call: &'static str, agent: &str, in_background: bool) -> Move {
    let input = json!({
        "subagent_type": agent, "description": format!("Ask the {agent}"), "prompt": cue(agent),
        "run_in_background": in_background,
    });
    Move::Call(call, "Agent", input)
}

fn read(call: &'static str, file: &str) -> Move {
    Move::Call(call, "Read", json!({"file_path": file}))
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn the_hook_records_what_the_model_served() {
    let main = vec![
        delegate("toolu_reader", "reader", false),
        delegate("toolu_lead", "lead", false),
        delegate("toolu_quitter", "quitter", false),
        delegate("toolu_nobody", "nobody", false),
        delegate("toolu_scout", "scout", true),
    ];
    let mut client = Client::with_agentctl(vec![
        ("main", main),
        ("reader", vec![read("toolu_1", "notes.md"), read("toolu_2", "absent.md")]),
        ("lead", vec![delegate("toolu_helper", "helper", false)]),
        ("helper", vec![read("toolu_3", "notes.md")]),
        ("quitter", vec![read("toolu_4", "notes.md"), Move::Reject]),
        ("scout", vec![read("toolu_5", "notes.md")]),
    ]);
    client.run(&["-p", &cue("main"), "--session-id", SESSION]);

    let ledger = client.home.ledger();
    let keys = ["tool_use_id", "subagent_type", "status", "background", "parent_tool_use_id", "tool_calls"];
    let mut runs: Vec<Value> = ledger.iter().map(|run| keys.map(|key| run[key].clone()).into()).collect();
    runs.sort_by_key(Value::to_string);
    let expected = json!([
        ["toolu_helper", "helper", "ok", false, "toolu_lead", 1],
        ["toolu_lead", "lead", "ok", false, null, 1],
        ["toolu_nobody", "nobody", "error", false, null, null],
        ["toolu_quitter", "quitter", "error", false, null, 1],
        ["toolu_reader", "reader", "ok", false, null, 2],
        ["toolu_scout", "scout", "ok", true, null, 1],
    ]);
    assert_eq!(Value::from(runs), expected);
    for run in &ledger {
        let agent = run["subagent_type"].as_str().unwrap();
        let served = client.model.tokens(agent).map(|count| (agent != "nobody").then_some(count));
        let keys = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];
        assert_eq!(keys.map(|key| run[key].as_u64()), served, "{run}");
        assert_eq!((&run["session_id"], &run["cwd"]), (&json!(SESSION), &json!("~/shop")));
    }

    let doctor = client.home.json(&["doctor"]);
    let checks = doctor["checks"].as_array().unwrap().iter();
    let flawed: Vec<_> = checks.filter(|check| check["status"] != "ok").map(|check| &check["name"]).collect();
    assert!(flawed.is_empty(), "{doctor:#}");
    assert_eq!(client.home.ledger().len(), ledger.len(), "a sync found a run that the hook had missed");
    assert!(!client.home.path(".claude/agentctl/hook.log").exists());
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn observe_shows_the_report_without_a_model_request() {
    let mut client = Client::with_agentctl(vec![
        ("main", vec![delegate("toolu_quitter", "quitter", false)]),
        ("quitter", vec![Move::Reject]),
    ]);
    client.run(&["-p", &cue("main"), "--session-id", SESSION]);
    let requests = client.model.requests();

    let shown = client.run(&["-p", "/observe", "--resume", SESSION]);
    for part in ["S01", "quitter", "agentctl report 5c0ffee5"] {
        assert!(shown.contains(part), "no {part:?} in:\n{shown}");
    }
    assert_eq!(client.model.requests(), requests);
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn the_guard_stops_an_agent_and_the_report_says_so() {
    let mut client = Client::new(vec![
        ("main", vec![delegate("toolu_spender", "spender", false), read("toolu_1", "notes.md")]),
        ("spender", vec![read("toolu_2", "secret.md")]),
    ]);
    client.home.write("shop/secret.md", "Beyond the budget.\n");
    client.home.write(".claude/agentctl/config.toml", "[budget]\nrun_usd = 0\n");
    client.home.ok(&["install", "--scheduler", "none", "--guard"]);
    client.run(&["-p", &cue("main"), "--session-id", SESSION]);
    assert!(client.model.was_sent("report what you have") && client.model.was_sent("Notes."));
    assert!(!client.model.was_sent("Beyond the budget."));
    assert_eq!(client.home.json(&["report", SESSION])["findings"][0]["cause"], "budget");
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn lint_knows_the_tools_that_the_client_offers() {
    let mut client = Client::with_agentctl(vec![("main", Vec::new())]);
    // Deferred tools would be missing from the request.
    client.run(&["-p", &cue("main"), "--settings", r#"{"env": {"ENABLE_TOOL_SEARCH": "false"}}"#]);
    let offered = client.model.tools();
    let known: BTreeMap<String, BTreeSet<String>> =
        toml::from_str(include_str!("../../src/inventory/lint/known.toml")).unwrap();
    let known_in_all = &known["tools"] | &known["optional_tools"];
    assert_eq!(&offered - &known_in_all, BTreeSet::new(), "offered, and missing from known.toml");
    assert_eq!(&known["tools"] - &offered, BTreeSet::new(), "no longer offered; it has {offered:?}");
    assert_eq!(&known["retired_tools"] & &offered, BTreeSet::new(), "not retired");
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn the_plugin_records_answers_observe_and_adds_no_context() {
    let mut client = Client::new(vec![
        ("main", vec![delegate("toolu_quitter", "quitter", false)]),
        ("quitter", vec![Move::Reject]),
    ]);
    let mut pack = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/build"));
    assert!(pack.arg(support::BINARY).arg(client.home.path("our packages")).status().unwrap().success());
    client.run(&["plugin", "marketplace", "add", "../our packages/plugin"]);
    client.run(&["plugin", "install", "agentctl@agentctl"]);

    client.run(&["-p", &cue("main"), "--session-id", SESSION]);
    assert_eq!(client.home.ledger()[0]["subagent_type"], "quitter");
    let requests = client.model.requests();
    for command in ["/observe", "/agentctl:observe"] {
        let shown = client.run(&["-p", command, "--resume", SESSION]);
        assert!(shown.contains("agentctl report 5c0ffee5"), "{command} gave:\n{shown}");
    }
    assert_eq!(client.model.requests(), requests);
    assert!(client.model.was_sent("Does quitter work."));
    assert!(!client.model.was_sent("agentctl"));
    assert!(client.home.ok(&["doctor"]).contains("the plugin agentctl@agentctl supplies it"));
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn disable_refuses_just_the_settings_that_the_client_skips() {
    let hook = |event: &str, group: Value| json!({"hooks": {event: [group]}});
    let cases = [
        json!({"cleanupPeriodDays": 90, "model": "opus", "env": {"A": 1}, "attribution": false, "new": null}),
        json!({"hooks": {"PreToolUse": null}}),
        hook("Stop", json!({"command": "true"})),
        hook("PreToolUse", json!({"command": "true"})),
        hook("PermissionRequest", json!({"matcher": {}, "hooks": []})),
        json!({"cleanupPeriodDays": 0}),
        json!({"model": null}),
        json!({"env": []}),
        json!({"permissions": {"allow": "Bash"}}),
        json!({"enabledPlugins": {"a@b": 1}}),
        json!({"statusLine": {"type": "command"}}),
        json!({"sandbox": {"enabled": "true"}}),
    ];
    let mut client = Client::new(Vec::new());
    for (number, settings) in cases.iter().enumerate() {
        let description = format!("Is offered in case {number}.");
        client
            .home
            .write(".claude/agents/spare.md", format!("---\nname: spare\ndescription: {description}\n---\n"));
        client.home.write(".claude/settings.json", settings.to_string());
        let is_refused = client.home.run(&["disable", "spare", "--dry-run"]).status == 2;
        let mut denying = settings.clone();
        denying["permissions"]["deny"] = json!(["Agent(spare)"]);
        client.home.write(".claude/settings.json", denying.to_string());
        client.run(&["-p", "Hello"]);
        assert_eq!(client.model.was_sent(&description), is_refused, "{settings}");
    }
}
