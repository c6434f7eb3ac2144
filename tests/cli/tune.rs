//! `tune`: proposals, their edits, the undo, and the check.

use std::fs::{self, File};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, launch};
use crate::support::Home;
use crate::support::clock::{DAY, HOUR, MINUTE, Millis};
use crate::support::compose::Script;

pub const OPUS: &str = "claude-opus-5-6";
pub const SONNET: &str = "claude-sonnet-5-6";
const SETTINGS: &str = ".claude/settings.json";
pub const SCOUT: &str = ".claude/agents/scout.md";

pub fn define(home: &Home, frontmatter: &str) -> String {
    let text = format!("---\nname: scout\n{frontmatter}description: Looks around.\n---\nWork.\n");
    File::options()
        .write(true)
        .open(home.write(SCOUT, &text))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    text
}

/// A session of `count` runs, each of which does `work` and then costs 50,000 tokens of input.
pub fn runs(
    home: &Home,
    agent: &str,
    model: &str,
    count: usize,
    ago: Millis,
    work: impl Fn(&mut Script) -> &'static str,
) {
    runs_in(home, "shop", agent, model, count, ago, work);
}

pub fn runs_in(
    home: &Home,
    project: &str,
    agent: &str,
    model: &str,
    count: usize,
    ago: Millis,
    work: impl Fn(&mut Script) -> &'static str,
) {
    let id = format!("s-{agent}-{ago}-{}", home.now);
    let mut main = Script::new(&id, &home.path(project).to_string_lossy(), home.now - ago);
    main.prompt("Go.");
    main.usage = [0; 4];
    for _ in 0..count {
        let id = format!("a{}", main.fresh_id());
        let (call, mut own) = launch(&mut main, agent, &id);
        (own.model, own.usage) = (model.into(), [50_000, 0, 0, 0]);
        let status = work(&mut own);
        own.say("Done.");
        main.now = own.now + 10;
        main.notify(&call, &id, status);
        home.save_agent(&own, &id, agent, Some(&call));
    }
    home.save(&main);
}

pub fn calling(tool: &'static str) -> impl Fn(&mut Script) -> &'static str {
    move |own| {
        let call = own.call(tool, json!({}));
        own.snapshot(1000, &[("Read", 2000), ("Bash", 8000)]);
        own.result(&call, "Done.");
        "completed"
    }
}

pub fn rows(home: &Home, list: &str, keys: &str) -> Vec<String> {
    columns(home.json(&["tune"])[list].as_array().unwrap(), keys)
}

/// Whatever the line breaks.
#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    assert_mentions(&text.split_whitespace().collect::<Vec<_>>().join(" "), parts);
}

pub fn apply(home: &Home, kinds: &str) -> String {
    home.ok(&["tune", "--apply", "--yes", "--only", kinds])
}

#[test]
fn two_edits_of_one_file_are_made_checked_and_undone() {
    let mut home = Home::new();
    let original = define(&home, "tools: Read, Bash # for now\n");
    runs(&home, "scout", OPUS, 19, DAY, calling("Read"));
    assert_eq!(rows(&home, "waiting", "agent runs_needed"), ["scout 1"]);
    runs(&home, "scout", OPUS, 1, HOUR, calling("Read"));
    assert_eq!(
        rows(&home, "proposals", "kind saving_usd tokens_saved"),
        ["model 4.0 null", "tools 0.32 2000"]
    );
    home.run(&["tune", "--apply", "--yes"]).exits(2);
    assert_mentions(&home.ok(&["tune", "--dry-run"]), &["+model: sonnet", "+tools: Read # for now"]);
    assert_eq!(home.read(SCOUT), original);

    apply(&home, "model,tools");
    assert_eq!(
        home.read(SCOUT),
        original.replace(", Bash", "").replace("around.\n", "around.\nmodel: sonnet\n")
    );
    assert_eq!(
        rows(&home, "applied", "kind took_effect cost"),
        ["model null too-few-runs", "tools null too-few-runs"]
    );
    home.now += DAY;
    runs(&home, "scout", SONNET, 6, HOUR, calling("Bash"));
    let checks = rows(&home, "applied", "kind took_effect cost failures missing_tools");
    assert_eq!(checks, ["model true lower unclear []", r#"tools false lower unclear ["Bash"]"#]);
    insta::assert_snapshot!(home.run(&["tune"]));

    home.ok(&["restore", "--last"]);
    assert_eq!(home.read(SCOUT), original);
    assert!(!home.path(".claude/agentctl/journal.toml").exists());
}

#[test]
fn an_outage_is_not_blamed_on_an_edit() {
    let mut home = Home::new();
    runs(&home, "general-purpose", OPUS, 8, DAY, |_| "completed");
    apply(&home, "model");
    home.now += DAY;
    runs(&home, "general-purpose", SONNET, 6, 2 * HOUR, |_| "completed");
    let mut main = home.session("outage", HOUR);
    for id in ["a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8"] {
        let (call, mut own) = launch(&mut main, "general-purpose", id);
        own.model = SONNET.into();
        own.call("Read", json!({}));
        own.api_error();
        main.now = own.now + 10;
        main.notify(&call, id, "failed");
        home.save_agent(&own, id, "general-purpose", Some(&call));
    }
    home.save(&main);
    let after = &home.json(&["tune"])["applied"][0]["after"];
    assert_eq!([&after["runs"], &after["failed"]], [6, 0]);
}

#[test]
fn a_rise_in_failures_is_said_with_the_way_back_and_not_undone() {
    let mut home = Home::new();
    runs(&home, "general-purpose", OPUS, 8, DAY, |_| "completed");
    home.define("follower");
    assert_eq!(rows(&home, "proposals", "also_affects"), [r#"["follower"]"#]);
    apply(&home, "model");
    assert_eq!(rows(&home, "proposals", "kind"), [""; 0]);
    home.now += DAY;
    runs(&home, "general-purpose", SONNET, 8, HOUR, |_| "failed");
    assert_eq!(rows(&home, "applied", "failures"), ["higher"]);
    assert_mentions(&home.ok(&["tune"]), &["fails more often", "\n    agentctl restore --last\n"]);
    assert_mentions(&home.read(SETTINGS), &[r#""CLAUDE_CODE_SUBAGENT_MODEL": "sonnet""#]);
    assert_eq!(home.json(&["restore", "--last"])["reverted"][0]["kind"], "model");
    assert!(!home.path(SETTINGS).exists());
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_be_edited_safely_gets_advice_alone() {
    for (frontmatter, mode) in [("model: inherit\nmodel: inherit\n", 0o644), ("", 0o444)] {
        let home = Home::new();
        let original = define(&home, frontmatter);
        fs::set_permissions(home.path(SCOUT), fs::Permissions::from_mode(mode)).unwrap();
        runs(&home, "scout", OPUS, 5, DAY, |_| "completed");
        runs(&home, "Explore", OPUS, 4, DAY, |_| "completed");
        assert_eq!(rows(&home, "proposals", "agent path"), ["scout null", "Explore null"]);
        assert_eq!(apply(&home, "model"), "No edit was made.\n");
        assert_eq!(home.read(SCOUT), original);
    }
}

/// A session that grows from `start_up` to 300,000 tokens, and loses its cache in three pauses.
pub fn long_session(home: &Home, id: &str, model: &str, start_up: u64) -> Script {
    let mut main = home.session(id, DAY);
    main.model = model.into();
    for step in 0..60 {
        main.usage = match step {
            0 => [0, 0, 0, start_up],
            1..4 => [0, 0, 0, 300_000],
            _ => [0, 0, 300_000, 0],
        };
        main.now += if step < 4 { 10 * MINUTE } else { 0 };
        main.say("On it.");
    }
    main
}

#[test]
fn a_setting_is_proposed_unless_it_is_in_place() {
    let home = Home::new();
    home.save(&long_session(&home, "s1", OPUS, 20_000));
    let keys = || rows(&home, "proposals", "key value");
    assert_eq!(keys(), ["autoCompactWindow 200000", "promptCacheTtl 1h"]);
    home.write("shop/.claude/settings.json", r#"{"promptCacheTtl": "1h"}"#);
    assert_eq!(keys(), ["autoCompactWindow 200000"]);
    home.write(SETTINGS, r#"{"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "150000"}}"#);
    assert_eq!(keys(), [""; 0]);
    assert_says(&home.ok(&["tune"]), &["main conversation is set already", "A small window is set already"]);

    let original = "{\r\n\t\"autoCompactWindow\": 5e5\r\n}";
    home.write(SETTINGS, original);
    apply(&home, "compact-earlier");
    assert_eq!(
        serde_json::from_str::<Value>(&home.read(SETTINGS)).unwrap(),
        json!({"autoCompactWindow": 200_000})
    );
    assert_eq!(keys(), [""; 0]);
    home.ok(&["restore", "--last"]);
    assert_eq!(home.read(SETTINGS), original);
}

#[test]
fn a_value_that_the_user_has_changed_since_is_not_undone() {
    let home = Home::new();
    define(&home, "");
    runs(&home, "scout", OPUS, 5, DAY, |_| "completed");
    apply(&home, "model");
    let edited = home.read(SCOUT).replace("sonnet", "haiku");
    home.write(SCOUT, &edited);
    assert_eq!(rows(&home, "applied", "kind"), [""; 0]);
    home.ok(&["restore", "--last"]);
    assert_eq!(home.read(SCOUT), edited);
}

#[test]
fn the_demo_has_proposals_and_an_earlier_change() {
    let demo = Home::new().json(&["--demo", "tune"]);
    assert_eq!(
        columns(demo["applied"].as_array().unwrap(), "agent took_effect cost"),
        ["debugger true lower"]
    );
    assert_mentions(&columns(demo["proposals"].as_array().unwrap(), "kind").join(" "), &["model", "tools"]);
}

#[test]
fn a_window_goes_with_or_without_an_agents_name() {
    let home = Home::new();
    define(&home, "");
    runs(&home, "scout", OPUS, 5, 10 * DAY, |_| "completed");
    runs(&home, "general-purpose", OPUS, 4, DAY, |_| "completed");
    let asked = |args: &[&str]| {
        let found = home.json(&[&["tune"], args].concat());
        let agents = columns(found["proposals"].as_array().unwrap(), "agent").join(" ");
        format!("{}: {agents}", found["window"].as_str().unwrap())
    };
    assert_eq!(asked(&["7d"]), "7d: general-purpose");
    assert_eq!(asked(&["all"]), "all: scout general-purpose");
    assert_eq!(asked(&["scout"]), "30d: scout");
    assert_eq!(asked(&["scout", "7d"]), "7d: ");
    assert_says(&home.ok(&["tune", "scout", "7d"]), &["scout did not run in that time"]);
    home.define("all");
    assert_eq!(asked(&["all"]), "30d: ");
}

#[test]
fn a_first_day_in_the_future_is_an_error() {
    let home = Home::new();
    for command in ["tune", "cost", "summary", "log", "sessions", "context", "rescue"] {
        assert_says(&home.run(&[command, "2026-06-16"]).exits(2).stderr, &["2026-06-16, is in the future"]);
    }
    home.ok(&["tune", "2026-06-15"]);
}

#[test]
fn a_bill_that_leaves_something_out_is_marked() {
    let home = Home::new();
    runs(&home, "general-purpose", OPUS, 5, DAY, |_| "completed");
    assert_eq!(home.json(&["tune"])["is_lower_bound"], false);
    assert!(!home.ok(&["tune"]).contains('+'));
    runs(&home, "general-purpose", OPUS, 1, HOUR, |own| {
        own.call("Read", json!({}));
        own.records.last_mut().unwrap()["message"]["stop_reason"] = Value::Null;
        "completed"
    });
    assert_eq!(home.json(&["tune"])["is_lower_bound"], true);
    assert_eq!(rows(&home, "proposals", "is_lower_bound"), ["true"]);
    assert_says(&home.ok(&["tune"]), &["a bill of $1.40+", "saves $0.70+", "+ means at least"]);
}

#[test]
fn with_no_proposal_the_reason_comes_from_the_users_data() {
    let home = Home::new();
    assert_says(&home.ok(&["tune"]), &["No session ran in that time."]);
    runs(&home, "general-purpose", "house-model", 1, 3 * DAY, |_| "completed");
    assert_says(&home.ok(&["tune"]), &["without a price for house-model"]);

    define(&home, "model: opus\ntools: Read\n");
    runs(&home, "scout", OPUS, 20, DAY, calling("Read"));
    runs(&home, "Explore", SONNET, 2, DAY, |_| "completed");
    runs(&home, "Plan", OPUS, 1, DAY, |_| "completed");
    insta::assert_snapshot!(home.run(&["tune"]));
    assert_eq!(
        home.ok(&["tune", "Explore", "--only", "model"]).lines().nth(1),
        Some("  A cheaper model: Explore ran on Sonnet or a cheaper model.")
    );
}

#[test]
fn the_bill_closes_with_the_saving_unless_it_is_of_an_earlier_time() {
    let home = Home::new();
    runs(&home, "general-purpose", OPUS, 5, 3 * DAY - HOUR, |_| "completed");
    runs(&home, "Plan", SONNET, 1, 40 * DAY, |_| "completed");
    assert_says(&home.ok(&["cost"]), &["Run general-purpose on sonnet to save about $0.50 a month"]);
    let earlier = home.ok(&["cost", "60d", "--until", "35d"]);
    assert!(earlier.contains("Plan") && !earlier.contains("to save"), "{earlier}");
}

#[test]
fn a_step_in_status_names_the_time_covered_and_is_worth_two_percent() {
    let home = Home::new();
    let steps = || {
        let all = columns(home.json(&["status"])["next_steps"].as_array().unwrap(), "message");
        all.into_iter().filter(|message| message.starts_with("Run ")).collect::<Vec<_>>()
    };
    runs(&home, "general-purpose", OPUS, 5, 3 * DAY - HOUR, |_| "completed");
    assert_eq!(steps(), ["Run general-purpose on sonnet to save about $0.50 in 3 days (50%)."]);
    runs(&home, "Plan", SONNET, 1, 40 * DAY, |_| "completed");
    assert_eq!(steps(), ["Run general-purpose on sonnet to save about $0.50 a month (50%)."]);

    let mut main = home.session("dear", DAY);
    (main.model, main.usage) = (OPUS.into(), [0, 1_500_000, 0, 0]);
    main.say("A long answer.");
    home.save(&main);
    assert_eq!(rows(&home, "proposals", "saving_share"), ["0.0161"]);
    assert_eq!(steps(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn an_agent_that_two_projects_link_to_is_judged_and_edited_as_one() {
    let mut home = Home::new();
    let original = define(&home, "tools: Read, Bash, WebFetch\n");
    fs::rename(home.path(SCOUT), home.path("scout.md")).unwrap();
    let work_in = |home: &Home, project: &str, model: &str, tool: &'static str, ago: Millis| {
        runs_in(home, project, "scout", model, 10, ago, calling(tool));
    };
    for (project, tool, ago) in [("blog", "Read", DAY), ("shop", "WebFetch", 2 * DAY)] {
        crate::agents::link(&home, &format!("{project}/.claude/agents/scout.md"), home.path("scout.md"));
        work_in(&home, project, OPUS, tool, ago);
    }
    assert_eq!(rows(&home, "proposals", "kind value"), ["model sonnet", r#"tools ["Read","WebFetch"]"#]);
    assert_eq!(rows(&home, "proposals", "saving_usd")[0], "4.0");
    home.ok(&["tune", "scout", "--apply", "--yes", "--only", "model,tools"]);
    assert_mentions(&home.read("scout.md"), &["model: sonnet", "tools: Read, WebFetch\n"]);

    home.now += DAY;
    work_in(&home, "shop", SONNET, "Read", HOUR);
    assert_eq!(rows(&home, "applied", "kind cost")[0], "model lower");
    home.ok(&["restore", "--last"]);
    assert_eq!(home.read("scout.md"), original);
}
