//! Each of `doctor`'s checks, healthy and not.

use std::fs;

use serde_json::{Value, json};

use crate::common::{CONFIG, assert_mentions, columns, session_with};
use crate::install::{OBSERVE, SETTINGS, install, settings, stop_hooks};
#[cfg(unix)]
use crate::install::{install_as, shell};
use crate::schedule::machine;
use crate::support::clock::{DAY, HOUR};
use crate::support::{BINARY, Home};

/// One check's status, message and fix. The exit status must agree with the checks.
#[track_caller]
pub fn check(home: &Home, name: &str) -> String {
    let ran = home.run(&["doctor", "--json"]);
    let checks = serde_json::from_str::<Value>(&ran.stdout).unwrap()["checks"].as_array().unwrap().clone();
    ran.exits(checks.iter().any(|check| check["status"] == "fault").into());
    let named: Vec<Value> = checks.into_iter().filter(|check| check["name"] == name).collect();
    columns(&named, "status message fix").concat()
}

#[cfg(unix)]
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

#[cfg(unix)]
#[test]
fn before_and_after_install() {
    let before = machine().run(&["doctor"]);
    let home = installed();
    home.feed(&["hook"], session_with(&home, "s", &["reviewer"])).exits(0);
    home.ok(&["daily"]);
    insta::assert_snapshot!(format!("{before}\n\n{}", home.run(&["doctor"])));
}

#[cfg(unix)]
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

#[cfg(unix)]
#[test]
fn a_hook_that_is_switched_off_incomplete_or_unreadable_is_a_fault() {
    let home = installed();
    set(&home, "disableAllHooks", true.into());
    assert_mentions(&check(&home, "hook"), &["fault", "`disableAllHooks` in ~/.claude/settings.json:1"]);
    assert_mentions(&install(&home, &[]).exits(0).stderr, &["disableAllHooks"]);
    home.write("managed/managed-settings.json", json!({"allowManagedHooksOnly": true}).to_string());
    assert_mentions(&check(&home, "hook"), &["fault", "allowManagedHooksOnly", "administrator"]);
    home.write(SETTINGS, stop_hooks(&["agentctl hook"]));
    assert_mentions(&check(&home, "hook"), &["fault", "no agentctl hook for SessionEnd"]);
    home.write(SETTINGS, "{,}");
    assert_mentions(&check(&home, "hook"), &["fault", "settings.json:1:2"]);
}

#[cfg(unix)]
#[test]
fn every_layer_of_settings_can_switch_the_hook_off() {
    let home = installed();
    fs::create_dir_all(home.path("shop/.git")).unwrap();
    let in_shop = |args: &str| shell(&home, &format!("cd shop && agentctl {args}"), "");
    let switch = |file: &str, key: &str, value: bool| home.write(file, json!({key: value}).to_string());

    switch("shop/.claude/settings.json", "disableAllHooks", true);
    assert_mentions(&in_shop("doctor --json").exits(1).stdout, &["~/shop/.claude/settings.json:1"]);
    assert_mentions(&in_shop("install").exits(0).stderr, &["~/shop/.claude/settings.json:1"]);
    home.ok(&["doctor"]);
    switch("shop/.claude/settings.local.json", "disableAllHooks", false);
    in_shop("doctor").exits(0);

    switch(".claude/settings.local.json", "allowManagedHooksOnly", true);
    home.ok(&["doctor"]);
    switch("managed/managed-settings.d/10-hooks.json", "allowManagedHooksOnly", true);
    assert_mentions(&check(&home, "hook"), &["fault", "10-hooks.json", "administrator"]);
    switch("managed/managed-settings.d/20-hooks.json", "allowManagedHooksOnly", false);
    home.ok(&["doctor"]);
}

#[test]
fn a_new_machine_lacks_only_the_hook_and_gains_no_folder() {
    let home = machine();
    fs::remove_dir_all(home.path(".claude")).unwrap();
    assert!(check(&home, "history").starts_with("ok"));
    assert!(!home.path(".claude").exists());
}

/// Breaks the setup in one way after another, and runs the commands that `doctor` then prints.
#[cfg(unix)]
#[test]
fn the_printed_fixes_work_also_in_a_second_profile() {
    let mut home = machine();
    std::os::unix::fs::symlink(BINARY, home.path("bin/agentctl")).unwrap();
    let faults = [
        "mkdir 'my work'",
        "echo nonsense | agentctl hook --claude-dir 'my work'",
        "agentctl daily --claude-dir 'my work'",
        "agentctl install --observe --claude-dir 'my work' && rm 'my work/commands/observe.md'",
        "mkdir refused && touch refused/--user refused/print refused/print-disabled",
    ];
    for fault in faults {
        shell(&home, fault, "").exits(0);
        home.now += 4 * DAY;
        let fixes = || {
            let report = home.run(&["doctor", "--json", "--claude-dir", "my work"]).stdout;
            let checks = serde_json::from_str::<Value>(&report).unwrap()["checks"].take();
            let mut fixes = columns(checks.as_array().unwrap(), "fix");
            fixes.retain(|fix| fix != "null");
            fixes
        };
        assert!(!fixes().is_empty(), "{fault}");
        for fix in fixes() {
            let fix = if fix.contains('`') { fix } else { format!("`{fix}`") };
            // Only systemctl has a stand-in here.
            for command in fix.split('`').skip(1).step_by(2).filter(|words| !words.starts_with("loginctl")) {
                shell(&home, command, "").exits(0);
            }
        }
        assert_eq!(fixes(), [""; 0], "{fault}");
    }
}

#[test]
fn a_hook_that_records_elsewhere_is_pointed_out() {
    let home = machine();
    install(&home, &["--data-dir", "my data"]).exits(0);
    assert_mentions(&check(&home, "hook"), &["warning", "~/my data", "AGENTCTL_DATA_DIR"]);
    assert_eq!(home.json(&["doctor", "--data-dir", "my data"])["checks"][0]["status"], "ok");
    assert_mentions(&install(&home, &[]).exits(0).stderr, &["history so far is in ~/my data"]);
}

#[cfg(unix)]
#[test]
fn a_hook_fault_warns_until_a_later_run_goes_well() {
    let mut home = installed();
    home.feed(&["hook"], "nonsense").exits(0);
    assert_mentions(&check(&home, "hook runs"), &["warning", "holds no event", "hook.log"]);
    home.now += HOUR;
    home.feed(&["hook"], session_with(&home, "s", &[])).exits(0);
    assert_mentions(&check(&home, "hook runs"), &["ok it last ran 2026-06-15 13:00", "holds no event"]);
}

#[cfg(unix)]
#[test]
fn observe_needs_both_its_halves() {
    let home = installed();
    fs::remove_file(home.path(OBSERVE)).unwrap();
    assert_mentions(&check(&home, "/observe"), &["warning", "observe.md", "install --observe"]);
    home.ok(&["install", "--observe"]);
    home.write(SETTINGS, "{}");
    assert_mentions(&check(&home, "/observe"), &["warning", "UserPromptExpansion"]);
}

#[cfg(unix)]
#[test]
fn an_inactive_or_overdue_job_warns() {
    let mut home = installed();
    home.write("answers/agentctl-daily.timer", "ActiveState=inactive\n");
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

#[cfg(unix)]
#[test]
fn history_is_held_against_the_cleanup_period() {
    let home = installed();
    let mut main = home.session("s", 40 * DAY + HOUR);
    home.delegate(&mut main, "reviewer");
    home.save(&main);
    for (days, status) in [(90, "ok"), (2, "warning")] {
        set(&home, "cleanupPeriodDays", days.into());
        let parts = [&*format!("{status} it reaches back 40 days"), &format!("for {days} days")];
        assert_mentions(&check(&home, "history"), &parts);
    }
    set(&home, "cleanupPeriodDays", 0.into());
    assert_mentions(&check(&home, "history"), &["fault it reaches back 40 days", "raise cleanupPeriodDays"]);
    home.write(CONFIG, "origin = ");
    assert_mentions(&check(&home, "history"), &["fault", "config.toml"]);
}

#[cfg(unix)]
#[test]
fn an_unpriced_model_is_named() {
    let home = installed();
    let mut main = home.session("s", HOUR);
    main.model = "claude-novel-9".into();
    home.delegate(&mut main, "reviewer");
    home.save(&main);
    assert_mentions(&check(&home, "prices"), &["warning", "claude-novel-9", "[prices]"]);
}

#[cfg(unix)]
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

#[cfg(unix)]
#[test]
fn a_transcript_of_unknown_records_is_a_sign_of_drift() {
    let home = installed();
    let record = json!({"kind": "novel", "body": "x".repeat(1000)});
    home.write(".claude/projects/shop/s.jsonl", format!("{record}\n").repeat(100));
    assert_mentions(&check(&home, "format"), &["warning", "no record that agentctl knows", "s.jsonl"]);
}

#[cfg(unix)]
#[test]
fn a_value_that_voids_the_settings_stops_the_hook_and_every_switch() {
    for (key, value) in [("cleanupPeriodDays", json!(0)), ("model", json!(5)), ("env", json!([]))] {
        let home = installed();
        home.define("spare");
        set(&home, key, value);
        assert_mentions(&check(&home, "hook"), &["fault", key, "skips the file"]);
        let before = home.read(SETTINGS);
        assert_mentions(&home.run(&["disable", "spare"]).exits(2).stderr, &["settings.json:1:", key]);
        assert_eq!(home.read(SETTINGS), before);
    }
}

#[cfg(unix)]
#[test]
fn sessions_in_which_the_hook_did_not_run_are_noticed() {
    let home = installed();
    crate::agents::set_age(&home, &home.path(SETTINGS), 30);
    crate::agents::idle_sessions(&home, Some(&["reviewer"]));
    assert_mentions(&check(&home, "hook runs"), &["warning", "did not run in the last 10 sessions"]);
    home.write(".claude/agentctl/hook.log", "2026-06-15T11:59:00.000Z cannot open history.db\n");
    assert_mentions(&check(&home, "hook runs"), &["warning", "cannot open history.db"]);
    fs::remove_file(home.path(".claude/agentctl/hook.log")).unwrap();
    home.feed(&["hook"], session_with(&home, "s", &["reviewer"])).exits(0);
    assert_mentions(&check(&home, "hook runs"), &["ok it last ran"]);
}

#[cfg(unix)]
#[test]
fn observe_is_a_danger_after_a_step_back_to_an_old_client() {
    let home = installed();
    let mut main = home.session("s", HOUR);
    main.prompt("More.")["version"] = "2.1.100".into();
    home.save(&main);
    assert_mentions(&check(&home, "/observe"), &["warning", "2.1.100 skips"]);
}

#[test]
fn a_configuration_profile_counts_as_managed_settings() {
    let home = Home::new();
    install(&home, &[]).exits(0);
    let profile = "<plist><dict><key>allowManagedHooksOnly</key><true/></dict></plist>";
    home.write("managed/com.anthropic.claudecode.plist", profile);
    assert_mentions(
        &check(&home, "hook"),
        &["fault", "allowManagedHooksOnly", "com.anthropic.claudecode.plist"],
    );
}

#[test]
fn only_the_first_managed_source_that_holds_a_key_counts() {
    let (remote, profile) = (".claude/remote-settings.json", "managed/com.anthropic.claudecode.plist");
    for (stronger, text, status) in [
        (remote, r#"{"model": "opus"}"#, "ok"),
        (profile, "<plist><dict><key>model</key><string>opus</string></dict></plist>", "ok"),
        (remote, "{}", "fault"),
        (remote, "{torn", "fault"),
        (remote, r#"{"managedSourcesBehavior": "merge"}"#, "fault"),
        ("managed/managed-settings.d/10-model.json", r#"{"model": "opus"}"#, "fault"),
    ] {
        let home = Home::new();
        install(&home, &[]).exits(0);
        home.write("managed/managed-settings.json", r#"{"disableAllHooks": true}"#);
        home.write(stronger, text);
        assert!(check(&home, "hook").starts_with(status), "{stronger}: {text}");
    }
}

#[test]
fn the_status_line_is_fine_only_if_it_is_shown_and_refreshed() {
    let home = Home::new();
    install(&home, &["--statusline"]).exits(0);
    assert_eq!(check(&home, "status line"), "ok it is in place null");
    let mut edited = crate::install::settings(&home);
    assert_eq!(edited["statusLine"].as_object_mut().unwrap().remove("refreshInterval"), Some(5.into()));
    home.write(SETTINGS, edited.to_string());
    assert_mentions(&check(&home, "status line"), &["warning", "refreshInterval", "agentctl install"]);
    install(&home, &[]).exits(0);
    assert_eq!(check(&home, "status line"), "ok it is in place null");
    home.write("managed/managed-settings.json", r#"{"disableAllHooks": true}"#);
    assert_mentions(&check(&home, "status line"), &["warning", "disableAllHooks"]);
}
