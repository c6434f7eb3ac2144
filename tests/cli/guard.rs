//! The budget guard.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::common::{CONFIG, append, assert_mentions, columns, launch};
use crate::install::SETTINGS;
use crate::support::Home;
use crate::support::clock::HOUR;
use crate::support::compose::Script;

/// A session with a subagent at work, each of whose steps costs a dollar.
pub struct Scene {
    pub home: Home,
    main: Script,
    call: String,
    own: Script,
    path: PathBuf,
}

impl Scene {
    pub fn new(budget: &str, steps: usize) -> Self {
        let home = Home::new();
        home.write(CONFIG, format!("[budget]\n{budget}\n"));
        let mut main = home.session("s1", HOUR);
        let (call, mut own) = launch(&mut main, "scout", "a1");
        own.model = "claude-opus-5-6".into();
        own.usage = [250_000, 0, 0, 0];
        home.save(&main);
        let mut scene =
            Self { path: home.save_agent(&own, "a1", "scout", Some(&call)), home, main, call, own };
        scene.work(steps);
        scene
    }

    pub fn work(&mut self, steps: usize) {
        for _ in 0..steps {
            let call = self.own.call("Read", json!({"file_path": "notes.md"}));
            self.own.result(&call, "Notes.");
        }
        fs::write(&self.path, self.own.text()).unwrap();
    }

    /// Has the agent make a call that the guard denies, and give up.
    pub fn be_stopped(&mut self) {
        let reason = self.refusal("Bash", Some("a1")).unwrap();
        let call = self.own.call("Bash", json!({"command": "ls"}));
        self.own.error(&call, &format!("PreToolUse:Bash hook error: {reason}"));
        self.own.say("Here is what I have.");
        self.work(0);
        self.main.now = self.own.now + 10;
        self.main.notify(&self.call, "a1", "completed");
        self.home.save(&self.main);
    }

    pub fn event(&self, tool: &str, agent: Option<&str>) -> String {
        let transcript = self.home.path(".claude/projects/shop/s1.jsonl");
        json!({"session_id": "s1", "transcript_path": transcript, "hook_event_name": "PreToolUse",
            "tool_name": tool, "agent_id": agent})
        .to_string()
    }

    fn refusal(&self, tool: &str, agent: Option<&str>) -> Option<String> {
        let ran = self.home.feed(&["hook"], self.event(tool, agent)).exits(0);
        assert_eq!(ran.stderr, "");
        if ran.stdout.is_empty() {
            return None;
        }
        let answer = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["hookSpecificOutput"];
        assert_eq!(
            columns(std::slice::from_ref(answer), "hookEventName permissionDecision"),
            ["PreToolUse deny"]
        );
        Some(answer["permissionDecisionReason"].as_str().unwrap().into())
    }

    fn is_stopped(&self) -> bool {
        self.refusal("Bash", Some("a1")).is_some()
    }
}

/// A check's status alone.
pub fn check(home: &Home, name: &str) -> Option<String> {
    crate::doctor::check(home, name).split_whitespace().next().map(String::from)
}

#[test]
fn past_its_budget_an_agent_can_only_answer() {
    let mut scene = Scene::new("run_usd = 2.5", 2);
    assert!(!scene.is_stopped());
    scene.work(1);
    assert_mentions(&scene.refusal("Read", Some("a1")).unwrap(), &["$3.00", "$2.50", "report what you have"]);
    for tool in ["StructuredOutput", "SendMessage", "SubagentHandback", "ObserverReport", "ToolSearch"] {
        assert_eq!(scene.refusal(tool, Some("a1")), None);
    }
    for (tool, agent) in [("Bash", None), ("Agent", None), ("Bash", Some("a2"))] {
        assert_eq!(scene.refusal(tool, agent), None);
    }
}

#[test]
fn an_agents_own_budget_comes_first() {
    assert!(!Scene::new("run_usd = 1\nagents = { scout = 5 }", 2).is_stopped());
    assert!(Scene::new("agents = { scout = 1 }", 2).is_stopped());
    assert!(!Scene::new("agents = { other = 1 }", 2).is_stopped());
}

#[test]
fn past_the_sessions_budget_no_agent_starts_and_all_else_goes_on() {
    let mut scene = Scene::new("session_usd = 1.5", 1);
    assert_eq!(scene.refusal("Agent", None), None);
    scene.work(1);
    for (tool, agent) in [("Agent", None), ("Task", None), ("Workflow", None), ("Agent", Some("a1"))] {
        assert_mentions(&scene.refusal(tool, agent).unwrap(), &["$2.00", "$1.50"]);
    }
    assert_eq!(scene.refusal("Bash", None), None);
    assert!(!scene.is_stopped());
}

#[test]
fn a_response_written_again_counts_once() {
    let scene = Scene::new("run_usd = 2.5", 2);
    assert!(!scene.is_stopped());
    append(&scene.path, scene.own.text());
    assert!(!scene.is_stopped());
}

#[test]
fn a_fork_is_not_charged_for_what_it_inherited() {
    let mut scene = Scene::new("run_usd = 1.5", 3);
    let call = scene.own.call_agent("fork", "Go on");
    let mut fork = scene.own.subagent("a2");
    fork.records = scene.own.records.clone();
    fork.model = scene.own.model.clone();
    fork.usage = scene.own.usage;
    for is_over in [false, true] {
        fork.call("Read", json!({}));
        scene.home.save_agent(&fork, "a2", "fork", Some(&call));
        assert_eq!(scene.refusal("Read", Some("a2")).is_some(), is_over);
    }
}

#[test]
fn a_workflows_agent_is_found_too() {
    let scene = Scene::new("run_usd = 1", 2);
    scene.home.write(".claude/projects/shop/s1/subagents/workflows/wf_1/agent-a1.jsonl", scene.own.text());
    fs::remove_file(&scene.path).unwrap();
    assert!(scene.is_stopped());
}

#[test]
fn it_reads_only_new_bytes_but_notices_a_rewrite_or_a_new_price() {
    let mut scene = Scene::new("run_usd = 45", 40);
    assert!(!scene.is_stopped());
    // Far from both ends, where a resumed read does not look.
    scene.own.records[41]["message"]["usage"]["input_tokens"] = 999_999.into();
    scene.own.records[43]["message"]["usage"]["input_tokens"] = 999_999.into();
    scene.work(1);
    assert!(!scene.is_stopped());
    append(&scene.home.path(CONFIG), "[prices]\nclaude-opus-5-6 = { output = 1 }\n");
    assert!(scene.is_stopped());
    scene.own.records.truncate(9);
    scene.work(0);
    assert!(!scene.is_stopped());
}

#[test]
fn it_waits_for_no_lock_and_needs_none_of_its_files() {
    let scene = Scene::new("run_usd = 1", 2);
    let lock = fs::File::create(scene.home.path(".claude/agentctl/lock")).unwrap();
    lock.lock().unwrap();
    assert!(scene.is_stopped());
    for entry in fs::read_dir(scene.home.path(".claude/agentctl/meters/s1")).unwrap() {
        fs::write(entry.unwrap().path(), "[1,").unwrap();
    }
    assert!(scene.is_stopped());
    fs::remove_dir_all(scene.home.path(".claude/agentctl/meters")).unwrap();
    scene.home.write(".claude/agentctl/meters", "in the way");
    assert!(scene.is_stopped());
    assert!(!scene.home.path(".claude/agentctl/history.db").exists());
}

#[cfg(unix)]
#[test]
fn the_files_of_old_sessions_go() {
    let scene = Scene::new("run_usd = 1", 2);
    let [old, recent] =
        ["old", "recent"].map(|id| scene.home.write(&format!(".claude/agentctl/meters/{id}/a"), ""));
    fs::File::open(old.parent().unwrap()).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(scene.is_stopped());
    assert!(!old.exists() && recent.exists());
}

#[test]
fn a_bad_budget_stops_nothing_and_other_commands_name_it() {
    for budget in
        ["run_usd = -1", "run_usd = \"2\"", "session_usd = nan", "agents = { scout = -1 }", "run = 1"]
    {
        let scene = Scene::new(budget, 2);
        assert!(!scene.is_stopped());
        assert_eq!(scene.refusal("Agent", None), None);
        for (args, status) in [(&["cost"][..], 2), (&["keep"], 2), (&["uninstall", "--scheduler", "none"], 0)]
        {
            assert_mentions(&scene.home.run(args).exits(status).stderr, &["config.toml:2", budget]);
        }
    }
}

#[test]
fn a_stopped_run_is_in_the_report() {
    let mut scene = Scene::new("run_usd = 1", 2);
    scene.be_stopped();
    let summary = scene.home.json(&["report", "s1"]);
    assert_eq!(columns(summary["findings"].as_array().unwrap(), "failure_type cause")[0], "S01 budget");
    assert_mentions(&scene.home.ok(&["report", "s1"]), &["scout was stopped by the budget guard"]);
}

#[test]
fn it_is_installed_on_request_checked_and_removed() {
    let home = Home::new();
    let before = r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "mine"}]}]}}"#;
    home.write(SETTINGS, before);
    let hooks =
        || serde_json::from_str::<Value>(&home.read(SETTINGS)).unwrap()["hooks"]["PreToolUse"].clone();
    home.ok(&["install", "--scheduler", "none"]);
    assert_eq!((hooks().as_array().unwrap().len(), check(&home, "guard")), (1, None));
    home.write(CONFIG, "[budget]\nrun_usd = 2\n");
    assert_eq!(check(&home, "guard").unwrap(), "warning");

    assert_mentions(&home.ok(&["install", "--scheduler", "none", "--guard"]), &["allows $2.00 a run"]);
    home.ok(&["install", "--scheduler", "none", "--guard"]);
    assert_eq!(hooks().as_array().unwrap().len(), 2);
    assert_eq!(check(&home, "guard").unwrap(), "ok");
    for (config, status) in [("[budget]\nrun_usd = -2\n", "fault"), ("", "warning")] {
        home.write(CONFIG, config);
        assert_eq!(check(&home, "guard").unwrap(), status);
    }
    home.ok(&["uninstall", "--scheduler", "none"]);
    assert_eq!(home.read(SETTINGS), before);
}
