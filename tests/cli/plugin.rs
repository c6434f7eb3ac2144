//! agentctl beside its own plugin, and installed from a folder that may vanish.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, session_with};
use crate::install::{INSTALL, OBSERVE, SETTINGS, install, settings, shell};
use crate::schedule::machine;
use crate::support::{BINARY, Home, Ran};

const HOOKS: &str = include_str!("../../packaging/plugin/hooks/hooks.json");
const PLUGIN: &str = ".claude/plugins/cache/agentctl/agentctl/1.0.0";
const COPY: &str = ".claude/agentctl/bin/agentctl";
const TIMER: &str = ".config/systemd/user/agentctl-daily.timer";
const IN_NPX_CACHE: &str = ".npm/_npx/7e1f/node_modules/claude-agentctl-linux-x64/bin/agentctl";
const PROJECT_SETTINGS: &str = "shop/.claude/settings.local.json";

/// Copied by a child: a file that this process has open may be busy when another test forks.
pub fn put_program(home: &Home, path: &str) -> PathBuf {
    let path = home.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    assert!(home.command("cp").arg(BINARY).arg(&path).status().unwrap().success());
    path
}

fn put_version(home: &Home, path: &str, version: &str) {
    let line = format!("mkdir -p $(dirname {path}) && rm -f {path} && cat > {path} && chmod +x {path}");
    shell(home, &line, &format!("#!/bin/sh\necho agentctl {version}\n")).exits(0);
}

fn run_as(home: &Home, program: &Path, args: &[&str]) -> Ran {
    let mut command = home.command(program);
    command.args(args);
    home.finish(command, "")
}

fn add_plugin(home: &Home) {
    home.write(&format!("{PLUGIN}/.claude-plugin/plugin.json"), r#"{"name": "agentctl"}"#);
    home.write(&format!("{PLUGIN}/hooks/hooks.json"), HOOKS);
    put_program(home, &format!("{PLUGIN}/bin/agentctl"));
    let list =
        json!({"plugins": {"agentctl@agentctl": [{"scope": "user", "installPath": home.path(PLUGIN)}]}});
    home.write(".claude/plugins/installed_plugins.json", list.to_string());
}

fn switch_plugin(home: &Home, file: &str, is_on: bool) {
    let text = fs::read_to_string(home.path(file)).unwrap_or("{}".into());
    let mut value: Value = serde_json::from_str(&text).unwrap();
    value["enabledPlugins"] = json!({"agentctl@agentctl": is_on});
    home.write(file, value.to_string());
}

fn with_plugin() -> Home {
    let home = machine();
    add_plugin(&home);
    switch_plugin(&home, SETTINGS, true);
    home
}

/// One check of a `doctor` that runs in `~/shop`, as its status, message and fix.
fn finding(home: &Home, name: &str) -> String {
    fs::create_dir_all(home.path("shop")).unwrap();
    let mut command = home.command(BINARY);
    command.args(["doctor", "--json"]).current_dir(home.path("shop"));
    let report: Value = serde_json::from_str(&home.finish(command, "").stdout).unwrap();
    let mut checks = report["checks"].as_array().unwrap().clone();
    checks.retain(|check| check["name"] == name);
    columns(&checks, "status message fix").join("\n")
}

fn stop_hook(home: &Home) -> String {
    settings(home)["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap().into()
}

#[test]
fn beside_the_plugin_install_adds_only_the_schedule() {
    let home = with_plugin();
    let before = home.read(SETTINGS);
    assert_eq!(finding(&home, "hook"), "ok the plugin agentctl@agentctl supplies it null");
    let said = home.ok(&["install", "--scheduler", "systemd", "--observe"]);
    assert_mentions(&said, &["The plugin agentctl@agentctl supplies"]);
    assert_eq!(home.read(SETTINGS), before);
    assert!(home.path(TIMER).exists() && !home.path(OBSERVE).exists());
    assert_mentions(&home.run(&["uninstall"]).stderr, &["claude plugin uninstall agentctl@agentctl"]);
}

#[test]
fn a_hook_from_before_the_plugin_is_reported_and_taken_out() {
    let home = machine();
    install(&home, &[]).exits(0);
    add_plugin(&home);
    switch_plugin(&home, SETTINGS, true);
    assert_mentions(&finding(&home, "hook"), &["warning", "a second time"]);
    install(&home, &[]).exits(0);
    assert_eq!(settings(&home), json!({"enabledPlugins": {"agentctl@agentctl": true}}));
}

#[test]
fn a_plugin_that_would_not_record_everywhere_leaves_the_hook_to_install() {
    let switched_off = with_plugin();
    switch_plugin(&switched_off, SETTINGS, false);
    let without_program = with_plugin();
    fs::remove_file(without_program.path(PLUGIN).join("bin/agentctl")).unwrap();
    let in_one_project = machine();
    add_plugin(&in_one_project);
    switch_plugin(&in_one_project, PROJECT_SETTINGS, true);

    for (home, status) in [(switched_off, "fault"), (without_program, "fault"), (in_one_project, "warning")] {
        assert_mentions(&finding(&home, "hook"), &[status, "agentctl install"]);
        install(&home, &[]).exits(0);
        assert_mentions(&finding(&home, "hook"), &["ok registered"]);
    }
}

#[test]
fn doctor_names_a_project_that_switches_the_plugin_off() {
    let home = with_plugin();
    switch_plugin(&home, PROJECT_SETTINGS, false);
    assert_mentions(&finding(&home, "hook"), &["fault", "this project switches the plugin off"]);
}

#[test]
fn another_data_folder_needs_a_hook_of_its_own() {
    let home = with_plugin();
    install(&home, &["--data-dir", "elsewhere"]).exits(0);
    assert_mentions(&stop_hook(&home), &["--data-dir"]);
}

#[test]
fn the_plugins_session_end_returns_while_history_is_locked_and_records_later() {
    let home = with_plugin();
    home.ok(&["sync"]);
    let event = session_with(&home, "last", &["reviewer"]).replace("\"Stop\"", "\"SessionEnd\"");
    let lock = fs::File::open(home.path(".claude/agentctl/lock")).unwrap();
    lock.lock().unwrap();

    let hooks: Value = serde_json::from_str(HOOKS).unwrap();
    let mut command = home.command("sh");
    command.arg("-c").arg(hooks["hooks"]["SessionEnd"][0]["hooks"][0]["command"].as_str().unwrap());
    command.env("CLAUDE_PLUGIN_ROOT", home.path(PLUGIN));
    assert_eq!(home.finish(command, event).to_string(), "--- exit 0");
    assert!(home.ledger().is_empty());

    lock.unlock().unwrap();
    for _ in 0..1200 {
        if fs::read(home.ledger_path()).is_ok_and(|bytes| bytes.ends_with(b"\n")) {
            break;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(columns(&home.ledger(), "session_id subagent_type"), ["last reviewer"]);
}

#[test]
fn a_hook_installed_from_a_cache_outlives_it() {
    let home = machine();
    let program = put_program(&home, IN_NPX_CACHE);
    let preview = run_as(&home, &program, &["install", "--scheduler", "none", "--dry-run"]).exits(0);
    assert_mentions(&preview.stdout, &[&format!("would copy this program to ~/{COPY}")]);
    assert!(!home.path(COPY).exists());
    run_as(&home, &program, &INSTALL).exits(0);
    assert_mentions(&run_as(&home, &program, &INSTALL).exits(0).stdout, &["No file needs changing"]);

    fs::remove_dir_all(home.path(".npm")).unwrap();
    shell(&home, &stop_hook(&home), &session_with(&home, "later", &["planner"])).exits(0);
    assert_eq!(columns(&home.ledger(), "subagent_type"), ["planner"]);
    run_as(&home, &home.path(COPY), &["uninstall"]).exits(0);
    assert!(!home.path(COPY).exists() && home.ledger_path().exists());
}

#[test]
fn only_a_program_in_a_lasting_place_is_used_where_it_is() {
    for (place, is_copied) in [
        ("Downloads/agentctl", true),
        (".local/share/mise/installs/a/1.0.0/agentctl", true),
        (".cargo/bin/agentctl", false),
    ] {
        let home = machine();
        run_as(&home, &put_program(&home, place), &INSTALL).exits(0);
        assert_mentions(&stop_hook(&home), &[if is_copied { COPY } else { place }]);
    }
    let home = machine();
    symlink(put_program(&home, "Downloads/agentctl"), home.path("bin/agentctl")).unwrap();
    run_as(&home, &home.path("bin/agentctl"), &INSTALL).exits(0);
    assert_mentions(&stop_hook(&home), &[COPY]);
}

#[test]
fn a_program_that_migrates_history_replaces_the_older_copy() {
    let home = crate::compatibility::with_version_2();
    put_version(&home, COPY, "0.2.0");
    home.ok(&["summary"]);
    let event = session_with(&home, "later", &["planner"]);
    shell(&home, &format!("{COPY} hook"), &event).exits(0);
    assert!(columns(&home.ledger(), "session_id").contains(&"later".into()));
}

#[test]
fn the_job_runs_a_copy_of_the_plugins_program() {
    let home = with_plugin();
    run_as(&home, &home.path(PLUGIN).join("bin/agentctl"), &["install", "--scheduler", "systemd"]).exits(0);
    assert_mentions(&home.read(".config/systemd/user/agentctl-daily.service"), &[COPY]);
    home.ok(&["uninstall", "--scheduler", "launchd"]);
    assert!(home.path(COPY).exists(), "the job that stays still needs it");
}

#[test]
fn an_older_copy_is_reported_and_replaced_and_a_newer_one_is_kept() {
    let home = machine();
    let program = put_program(&home, IN_NPX_CACHE);
    run_as(&home, &program, &INSTALL).exits(0);
    put_version(&home, COPY, "0.0.9");
    assert_mentions(&finding(&home, "version"), &["warning", COPY, "agentctl install"]);
    run_as(&home, &program, &INSTALL).exits(0);
    assert_eq!(finding(&home, "version"), "");

    put_version(&home, COPY, "99.0.0");
    run_as(&home, &program, &INSTALL).exits(0);
    assert_mentions(&home.read(COPY), &["99.0.0"]);
}

#[test]
fn doctor_names_an_older_plugin() {
    let home = with_plugin();
    put_version(&home, &format!("{PLUGIN}/bin/agentctl"), "0.0.9");
    assert_mentions(&finding(&home, "version"), &["warning", "claude plugin update agentctl@agentctl"]);
}

#[test]
fn homebrews_versioned_folder_is_named_by_its_link() {
    let home = machine();
    let program = put_program(&home, "brew/Cellar/agentctl/1.0.0/bin/agentctl");
    fs::create_dir(home.path("brew/opt")).unwrap();
    symlink("../Cellar/agentctl/1.0.0", home.path("brew/opt/agentctl")).unwrap();
    run_as(&home, &program, &INSTALL).exits(0);
    assert_mentions(&stop_hook(&home), &["/brew/opt/agentctl/bin/agentctl hook"]);
}
