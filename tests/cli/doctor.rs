//! Each of `doctor`'s checks, healthy and not.

use std::fs;

use serde_json::{Value, json};

use crate::common::{CONFIG, assert_mentions, columns, session_with};
use crate::install::{OBSERVE, SETTINGS, install, install_as, settings, stop_hooks};
use crate::schedule::{machine, refuse};
use crate::support::Home;
use crate::support::clock::{DAY, HOUR};

/// One check's status, message and fix. The exit status must agree with the checks.
#[track_caller]
pub fn check(home: &Home, name: &str) -> String {
    let ran = home.run(&["doctor", "--json"]);
    let checks = serde_json::from_str::<Value>(&ran.stdout).unwrap()["checks"].as_array().unwrap().clone();
    ran.exits(checks.iter().any(|check| check["status"] == "fault").into());
    let named: Vec<Value> = checks.into_iter().filter(|check| check["name"] == name).collect();
    columns(&named, "status message fix").concat()
}

fn installed() -> Home {
    let home = machine();
    install_as(&home, "bin/agentctl", &["--scheduler", "systemd", "--observe"]).exits(0);
    home
}

fn set(home: &Home, key: &str, value: Value) {
    let mut all = settings(home);
    all[key] = value;
    home.write(SETTINGS, all.to_string());
}

#[test]
fn before_and_after_install() {
    let before = machine().run(&["doctor"]);
    let home = installed();
    home.feed(&["hook"], session_with(&home, "s", &["reviewer"])).exits(0);
    home.ok(&["daily"]);
    insta::assert_snapshot!(format!("{before}\n\n{}", home.run(&["doctor"])));
}

#[test]
fn a_program_that_is_gone_fails_hook_and_schedule() {
    let home = installed();
    fs::remove_file(home.path("bin/agentctl")).unwrap();
    for (name, status) in [("hook", "fault"), ("schedule", "fault"), ("/observe", "warning")] {
        assert_mentions(&check(&home, name), &[status, "~/bin/agentctl", "agentctl install"]);
    }
    home.ok(&["install"]);
    assert!(!home.ok(&["doctor"]).contains("fix:"));
}

#[test]
fn a_hook_that_is_switched_off_incomplete_or_unreadable_is_a_fault() {
    let home = installed();
    set(&home, "disableAllHooks", true.into());
    assert_mentions(&check(&home, "hook"), &["fault", "`disableAllHooks` in settings.json"]);
    assert_mentions(&install(&home, &[]).exits(0).stderr, &["disableAllHooks"]);
    home.write("managed/managed-settings.json", json!({"allowManagedHooksOnly": true}).to_string());
    assert_mentions(&check(&home, "hook"), &["fault", "allowManagedHooksOnly", "administrator"]);
    home.write(SETTINGS, stop_hooks(&["agentctl hook"]));
    assert_mentions(&check(&home, "hook"), &["fault", "no agentctl hook for SessionEnd"]);
    home.write(SETTINGS, "{,}");
    assert_mentions(&check(&home, "hook"), &["fault", "settings.json:1:2"]);
}

#[test]
fn a_hook_that_records_elsewhere_is_pointed_out() {
    let home = machine();
    install(&home, &["--data-dir", "my data"]).exits(0);
    assert_mentions(&check(&home, "hook"), &["warning", "~/my data", "AGENTCTL_DATA_DIR"]);
    assert_eq!(home.json(&["doctor", "--data-dir", "my data"])["checks"][0]["status"], "ok");
    assert_mentions(&install(&home, &[]).exits(0).stderr, &["history so far is in ~/my data"]);
}

#[test]
fn a_hook_fault_warns_until_a_later_run_goes_well() {
    let mut home = installed();
    home.feed(&["hook"], "nonsense").exits(0);
    assert_mentions(&check(&home, "hook runs"), &["warning", "holds no event", "hook.log"]);
    home.now += HOUR;
    home.feed(&["hook"], session_with(&home, "s", &[])).exits(0);
    assert_mentions(&check(&home, "hook runs"), &["ok it last ran 2026-06-15 13:00", "holds no event"]);
}

#[test]
fn observe_needs_both_its_halves() {
    let home = installed();
    fs::remove_file(home.path(OBSERVE)).unwrap();
    assert_mentions(&check(&home, "/observe"), &["warning", "observe.md", "install --observe"]);
    home.ok(&["install", "--observe"]);
    home.write(SETTINGS, "{}");
    assert_mentions(&check(&home, "/observe"), &["warning", "UserPromptExpansion"]);
}

#[test]
fn an_inactive_or_overdue_job_warns() {
    let mut home = installed();
    refuse(&home, "is-active");
    assert_mentions(&check(&home, "schedule"), &["warning", "not active"]);
    home.ok(&["daily"]);
    home.now += 4 * DAY;
    assert_mentions(&check(&home, "daily runs"), &["warning", "2026-06-15", "enable-linger"]);
}

#[test]
fn cron_counts_as_a_schedule_while_daily_runs() {
    let mut home = machine();
    home.ok(&["daily"]);
    assert!(check(&home, "schedule").starts_with("ok"));
    home.now += 4 * DAY;
    assert!(check(&home, "schedule").starts_with("warning"));
}

#[test]
fn history_is_held_against_the_cleanup_period() {
    let home = installed();
    let mut main = home.session("s", 40 * DAY + HOUR);
    home.delegate(&mut main, "reviewer");
    home.save(&main);
    for (days, status) in [(90, "ok"), (2, "warning"), (0, "fault")] {
        set(&home, "cleanupPeriodDays", days.into());
        let parts = [&*format!("{status} it reaches back 40 days"), &format!("for {days} days")];
        assert_mentions(&check(&home, "history"), &parts);
    }
    home.write(CONFIG, "origin = ");
    assert_mentions(&check(&home, "history"), &["fault", "config.toml"]);
}

#[test]
fn an_unpriced_model_is_named() {
    let home = installed();
    let mut main = home.session("s", HOUR);
    main.model = "claude-novel-9".into();
    home.delegate(&mut main, "reviewer");
    home.save(&main);
    assert_mentions(&check(&home, "prices"), &["warning", "claude-novel-9", "[prices]"]);
}

#[test]
fn an_agent_transcript_without_a_call_is_a_sign_of_drift() {
    let home = installed();
    let main = home.session("s", 2 * DAY);
    let mut own = main.subagent("a1");
    own.prompt("Work");
    own.say("Done.");
    home.save(&main);
    home.save_agent(&own, "a1", "reviewer", None);
    assert_mentions(&check(&home, "format"), &["warning", "1 agent transcript", "reviewer"]);
}

#[test]
fn a_transcript_of_unknown_records_is_a_sign_of_drift() {
    let home = installed();
    let record = json!({"kind": "novel", "body": "x".repeat(1000)});
    home.write(".claude/projects/shop/s.jsonl", format!("{record}\n").repeat(100));
    assert_mentions(&check(&home, "format"), &["warning", "no record that agentctl knows", "s.jsonl"]);
}
