//! The first screen, where else it appears, and the reminder.

use serde_json::{Value, json};

use crate::common::{DATA, assert_mentions, columns, launch};
use crate::install::{SETTINGS, install, settings};
use crate::support::clock::{DAY, HOUR};
use crate::support::{BINARY, Home};
use crate::switches::{lived_in, session};

const SUMMARY: &str = ".claude/logs/agent-usage-latest.md";

fn commands(home: &Home) -> Vec<String> {
    columns(home.json(&["status"])["next_steps"].as_array().unwrap(), "command")
}

/// What the hook has to say when a session starts at a terminal.
fn reminder(home: &Home) -> Option<String> {
    reminder_in(home, "cli")
}

fn reminder_in(home: &Home, entry_point: &str) -> Option<String> {
    let event = json!({"session_id": "new", "hook_event_name": "SessionStart", "source": "startup"});
    let mut hook = home.command(BINARY);
    hook.arg("hook").env("CLAUDE_CODE_ENTRYPOINT", entry_point);
    let ran = home.finish(hook, event.to_string()).exits(0);
    assert_eq!(ran.stderr, "");
    let answer: Value = serde_json::from_str(&ran.stdout).ok()?;
    assert_eq!(answer.as_object().unwrap().len(), 1, "{answer}");
    Some(answer["systemMessage"].as_str().unwrap().into())
}

/// Something of every kind is wrong.
fn troubled() -> Home {
    let home = lived_in();
    home.write(".claude/agents/torn.md", "---\nname: torn\n---\n");
    let mut main = session(&home, "shop", 5 * HOUR, &[]);
    main.attach(json!({"type": "hook_non_blocking_error", "hookEvent": "PostToolUse", "hookName": "x", "command": "lint"}));
    let (call, mut own) = launch(&mut main, "busy", "a1234567890");
    let read = own.call("Read", json!({"file_path": "notes.md"}));
    own.result(&read, "Notes.");
    own.api_error();
    own.records.last_mut().unwrap()["error"] = "rate_limit".into();
    main.now = own.now + 10;
    main.notify(&call, "a1234567890", "failed");
    home.save_agent(&own, "a1234567890", "busy", Some(&call));
    home.save(&main);
    home
}

#[test]
fn a_bare_agentctl_shows_the_week_and_the_next_steps() {
    let home = Home::new();
    insta::assert_snapshot!(home.run(&["--demo"]));
    assert_eq!(home.ok(&["--demo"]), home.ok(&["--demo", "status"]));
}

#[test]
fn its_figures_are_those_of_cost_and_summary() {
    let home = Home::new();
    let [status, cost, summary] = [&["status"][..], &["cost", "7d"], &["summary", "7d"]]
        .map(|words| home.json(&[&["--demo"], words].concat()));
    let (week, window) = (&status["last_7_days"], &summary["windows"][0]);
    assert!(week["runs"].as_u64() > Some(0) && status["previous"]["total_usd"].as_f64() > Some(0.0));
    assert_eq!((&week["runs"], &week["failed"]), (&window["total"], &window["failed"]));
    assert_eq!(
        (&week["total_usd"], &status["previous"]["total_usd"]),
        (&cost["total_usd"], &cost["previous"]["total_usd"])
    );
    let savings: Vec<f64> = status["next_steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|step| step["saving_usd"].as_f64())
        .collect();
    assert!(!savings.is_empty() && savings.is_sorted_by(|a, b| a >= b), "{savings:?}");
}

#[test]
fn what_is_broken_comes_first_and_everything_fits_one_screen() {
    let home = troubled();
    let steps = ["install --dry-run", "rescue", "lint", "context 7d", "prune --kind all"];
    assert_eq!(commands(&home), steps.map(|words| format!("agentctl {words}")));
    let screen = home.ok(&[]);
    assert!(
        screen.lines().count() <= 24 && screen.lines().all(|line| line.chars().count() <= 80),
        "{screen}"
    );

    let before = home.read(SETTINGS);
    for words in steps {
        assert!(home.run(&words.split(' ').collect::<Vec<_>>()).status < 2, "{words}");
    }
    assert_eq!((home.read(SETTINGS), home.ok(&[])), (before, screen));
}

#[test]
fn a_hook_that_is_switched_off_and_a_daily_job_that_failed_are_named() {
    let home = lived_in();
    install(&home, &[]).exits(0);
    assert_eq!(commands(&home), ["agentctl prune --kind all"]);
    home.write(&format!("{DATA}/daily.log"), "2026-06-15T10:15:00Z failed: no space\n");
    assert_mentions(&home.ok(&[]), &["1. The daily job failed.", "agentctl doctor"]);
    home.write("managed/managed-settings.json", r#"{"disableAllHooks": true}"#);
    assert_mentions(&home.ok(&[]), &["1. The hook cannot record"]);
}

#[cfg(unix)]
#[test]
fn a_job_that_has_stopped_is_a_fault_and_notes_among_the_agents_are_none() {
    let mut home = lived_in();
    home.write(".claude/agents/NOTES.md", "# My notes\n");
    home.ok(&["install", "--scheduler", "systemd", "--no-start"]);
    home.ok(&["daily"]);
    assert_eq!(commands(&home), ["agentctl prune --kind all"]);
    home.now += 4 * DAY;
    assert_mentions(&home.ok(&[]), &["1. The daily job has stopped running."]);
}

#[test]
fn a_typo_in_the_keep_list_hides_no_other_news() {
    let home = troubled();
    home.write(&format!("{DATA}/keep.toml"), "oops");
    assert_eq!(commands(&home)[1..3], ["agentctl rescue", "agentctl prune"]);
    assert_mentions(&home.run(&["daily"]).exits(2).stderr, &["keep.toml"]);
    assert_mentions(&home.read(SUMMARY), &["agentctl rescue", "=== Agent usage (last 7d) ==="]);
}

#[test]
fn a_new_machine_is_told_how_to_start_and_gains_no_folder() {
    let home = Home::new();
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_mentions(&home.ok(&[]), &["No Claude Code session", "agentctl install", "agentctl --demo"]);
    assert!(!home.path(".claude").exists());
}

#[test]
fn install_the_daily_summary_and_the_dashboard_open_with_it() {
    let home = troubled();
    let installed = install(&home, &[]).exits(0).stdout;
    let screen = home.ok(&[]);
    let opening = screen.split("Next steps").next().unwrap();
    assert_mentions(&installed, &[opening, "agentctl rescue", "agentctl install --remind", "agentctl index"]);
    home.ok(&["daily"]);
    let summary = home.read(SUMMARY);
    let (top, _) = summary.split_once("=== Agent usage (last 7d) ===").unwrap();
    assert_mentions(top, &[opening, "agentctl rescue"]);
    assert!(top.lines().all(|line| !line.starts_with("  - ")), "{top}");
    let page = home.read(&format!("{DATA}/dashboard.html"));
    assert_mentions(page.split("<nav").next().unwrap(), &[screen.lines().next().unwrap(), "agentctl rescue"]);
}

#[test]
fn the_reminder_tells_of_a_fault_daily_and_of_the_review_weekly() {
    let mut home = lived_in();
    assert_eq!(reminder(&home), None);
    let broken = home.write(".claude/agents/torn.md", "---\nname: torn\n---\n");
    install(&home, &["--remind"]).exits(0);
    assert_eq!(reminder(&home).unwrap(), "Claude Code cannot load 1 file: torn. See `agentctl status`.");
    home.now += 23 * HOUR;
    assert_eq!(reminder(&home), None);

    std::fs::remove_file(broken).unwrap();
    home.ok(&["daily"]);
    home.now += HOUR;
    assert_mentions(&reminder(&home).unwrap(), &["can go"]);
    home.now += 6 * DAY;
    assert_eq!(reminder(&home), None);
    home.now += DAY;
    assert!(reminder(&home).is_some());
}

#[test]
fn only_a_session_at_a_terminal_spends_the_reminder() {
    let home = troubled();
    home.ok(&["status"]);
    for entry_point in ["sdk-cli", "claude-vscode", "claude-desktop", "one-that-is-yet-to-come"] {
        assert_eq!(reminder_in(&home, entry_point), None, "{entry_point}");
    }
    assert!(reminder(&home).is_some());
}

#[test]
fn the_reminder_needs_no_history_and_stays_silent_on_any_fault() {
    let mut home = troubled();
    home.ok(&["status"]);
    let lock = std::fs::File::open(home.path(&format!("{DATA}/lock"))).unwrap();
    lock.lock().unwrap();
    home.write(&format!("{DATA}/history.db"), "not a database");
    home.write(&format!("{DATA}/config.toml"), "oops");
    assert!(reminder(&home).is_some());

    home.now += DAY;
    std::fs::remove_file(home.path(&format!("{DATA}/reminded.json"))).unwrap();
    std::fs::create_dir(home.path(&format!("{DATA}/reminded.json"))).unwrap();
    assert_eq!(reminder(&home), None);
    home.write(&format!("{DATA}/reminder.json"), "{torn");
    assert_eq!(reminder(&home), None);
}

#[test]
fn doctor_and_uninstall_know_the_reminder() {
    let home = Home::new();
    home.write(SETTINGS, "{}\n");
    let installed = install(&home, &["--remind"]).exits(0);
    assert!(!installed.stdout.contains("--remind"), "{installed}");
    install(&home, &[]).exits(0);
    assert_eq!(settings(&home)["hooks"]["SessionStart"].as_array().unwrap().len(), 1);
    assert_eq!(crate::doctor::check(&home, "reminder"), "ok it is in place null");
    home.ok(&["uninstall"]);
    assert_eq!(home.read(SETTINGS), "{}\n");
}
