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

const OPUS: &str = "claude-opus-5-6";
const SONNET: &str = "claude-sonnet-5-6";
const SETTINGS: &str = ".claude/settings.json";
const SCOUT: &str = ".claude/agents/scout.md";

fn define(home: &Home, frontmatter: &str) -> String {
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
fn runs(
    home: &Home,
    agent: &str,
    model: &str,
    count: usize,
    ago: Millis,
    work: impl Fn(&mut Script) -> &'static str,
) {
    let mut main = home.session(&format!("s-{agent}-{ago}-{}", home.now), ago);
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

fn calling(tool: &'static str) -> impl Fn(&mut Script) -> &'static str {
    move |own| {
        let call = own.call(tool, json!({}));
        own.snapshot(1000, &[("Read", 2000), ("Bash", 8000)]);
        own.result(&call, "Done.");
        "completed"
    }
}

fn rows(home: &Home, list: &str, keys: &str) -> Vec<String> {
    columns(home.json(&["tune"])[list].as_array().unwrap(), keys)
}

fn apply(home: &Home, kinds: &str) -> String {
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

#[test]
fn a_setting_is_proposed_unless_it_is_in_place_or_overridden() {
    let home = Home::new();
    let mut main = home.session("s1", DAY);
    main.model = OPUS.into();
    for step in 0..60 {
        main.usage = if step == 0 {
            [0, 0, 0, 20_000]
        } else if step < 4 {
            [0, 0, 0, 300_000]
        } else {
            [0, 0, 300_000, 0]
        };
        main.now += if step < 4 { 10 * MINUTE } else { 0 };
        main.say("On it.");
    }
    home.save(&main);
    let keys = || rows(&home, "proposals", "key value");
    assert_eq!(keys(), ["autoCompactWindow 200000", "promptCacheTtl 1h"]);
    home.write("shop/.claude/settings.json", r#"{"promptCacheTtl": "5m"}"#);
    assert_eq!(keys(), ["autoCompactWindow 200000"]);
    home.write(SETTINGS, r#"{"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "500000"}}"#);
    assert_eq!(keys(), [""; 0]);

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
