//! `install` and `uninstall` on Claude Code's settings, and the hooks that they register.

use std::collections::BTreeMap;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::{CONFIG, OLDER_LEDGER, assert_mentions, columns, session_with};
#[cfg(unix)]
use crate::schedule::calls;
use crate::schedule::machine;
use crate::support::clock::HOUR;
use crate::support::{BINARY, Home, Ran};

pub const SETTINGS: &str = ".claude/settings.json";
pub const OBSERVE: &str = ".claude/commands/observe.md";
pub const INSTALL: [&str; 3] = ["install", "--scheduler", "none"];
const BACKUP: &str = ".claude/settings.json.agentctl-backup-1";

pub fn install(home: &Home, flags: &[&str]) -> Ran {
    home.run(&[&INSTALL, flags].concat())
}

/// Installs from a copy of the program in this place.
#[cfg(unix)]
pub fn install_as(home: &Home, name: &str, flags: &[&str]) -> Ran {
    let mut command = home.command(crate::plugin::put_program(home, name));
    command.arg("install").args(flags);
    home.finish(command, "")
}

#[cfg(unix)]
pub fn shell(home: &Home, line: &str, stdin: &str) -> Ran {
    let mut command = home.command("sh");
    command.args(["-c", line]);
    home.finish(command, stdin)
}

pub fn settings(home: &Home) -> Value {
    serde_json::from_str(home.read(SETTINGS).trim_start_matches('\u{feff}')).unwrap()
}

pub fn stop_hooks(commands: &[&str]) -> String {
    let hooks: Vec<Value> = commands.iter().map(|line| json!({"type": "command", "command": line})).collect();
    format!("{:#}\n", json!({"hooks": {"Stop": [{"hooks": hooks}]}}))
}

fn commands(home: &Home, event: &str) -> Vec<String> {
    let groups = settings(home)["hooks"][event].as_array().cloned().unwrap_or_default();
    groups.iter().flat_map(|group| columns(group["hooks"].as_array().unwrap(), "command")).collect()
}

/// Everything under a folder, with each file's bytes, but for the stand-ins' notes of what they were asked.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| !path.ends_with("calls"))
        .flat_map(|path| tree(&path).into_iter().chain([(path.clone(), fs::read(path).unwrap_or_default())]))
        .collect()
}

#[cfg(unix)]
#[test]
fn install_takes_in_the_past_and_its_hooks_record() {
    let home = machine();
    session_with(&home, "past", &["reviewer"]);
    assert_mentions(&install(&home, &[]).exits(0).stdout, &["total invocations: 1", "reviewer"]);
    for event in ["Stop", "SessionEnd"] {
        let ran = shell(&home, &commands(&home, event)[0], &session_with(&home, event, &["planner"]));
        assert_eq!(ran.to_string(), "--- exit 0");
    }
    assert_eq!(columns(&home.ledger(), "session_id"), ["past", "Stop", "SessionEnd"]);
}

#[test]
fn settings_keep_their_order_and_style_and_come_back_whole() {
    let body = "{\n\t\"z\": [1,  1e3],\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\"hooks\": [{\"command\": \"bell\"}]}\n\t\t]\n\t},\n\t\"a\": \"\\u00e9\"\n}";
    for (mark, indent, newline) in [("", "  ", "\n"), ("", "    ", "\n"), ("\u{feff}", "\t", "\r\n")] {
        let style = |text: &str| text.replace('\t', indent).replace('\n', newline);
        let (home, before) = (machine(), format!("{mark}{}{newline}", style(body)));
        home.write(SETTINGS, &before);
        install(&home, &[]).exits(0);
        let after = home.read(SETTINGS);
        assert!(after.starts_with(&before[..before.find("}]}").unwrap()]), "{after}");
        assert!(after.ends_with(&style("\n\t\t]\n\t},\n\t\"a\": \"\\u00e9\"\n}\n")), "{after}");
        assert_mentions(&after, &[&style("\n\t\t\"SessionEnd\": [\n\t\t\t{\n")]);
        assert_eq!(after.matches('\n').count(), after.matches(newline).count());
        assert_eq!(home.read(BACKUP), before);
        home.ok(&["uninstall"]);
        assert_eq!(home.read(SETTINGS), before);
        assert_eq!(home.read(BACKUP), before, "a later backup takes the next number");
    }
}

#[test]
fn uninstall_gives_back_compact_settings_and_lists_that_were_empty() {
    for before in ["{\"a\":1,\"b\":[2]}", "{ \"hooks\": { } }\n", "{\n \"hooks\": {\"Stop\": []}\n}"] {
        let home = machine();
        home.write(SETTINGS, before);
        install(&home, &[]).exits(0);
        install(&home, &["--observe"]).exits(0);
        home.ok(&["uninstall"]);
        assert_eq!(home.read(SETTINGS), before);
    }
}

#[test]
fn a_second_install_changes_nothing() {
    let home = machine();
    install(&home, &["--observe"]).exits(0);
    let first = home.read(SETTINGS);
    assert_mentions(&install(&home, &[]).exits(0).stdout, &["No file needs changing"]);
    assert_eq!(home.read(SETTINGS), first);
    assert!(!home.path(BACKUP).exists());
}

#[cfg(unix)]
#[test]
fn a_stale_path_is_repaired_and_a_command_of_ones_own_is_left() {
    let (home, own) = (machine(), "agentctl hook && say done");
    home.write(SETTINGS, stop_hooks(&["/gone/agentctl hook 2>/dev/null || true", own, "agentctl hook"]));
    install_as(&home, "bin/agentctl", &INSTALL[1..]).exits(0);
    let ours = format!("{} hook 2>/dev/null || true", home.path("bin/agentctl").display());
    assert_eq!(commands(&home, "Stop"), [&*ours, own]);
    home.ok(&["uninstall"]);
    assert_eq!(home.read(SETTINGS), stop_hooks(&[own]));
}

#[cfg(unix)]
#[test]
fn a_hook_in_exec_form_is_ours_and_keeps_its_form() {
    let home = machine();
    let entry = |program: &str, args: &[&str]| json!([{"hooks": [{"type": "command", "command": program, "args": args}]}]);
    let own = entry("agentctl", &["summary"]);
    home.write(
        SETTINGS,
        json!({"hooks": {"Stop": entry("/gone a/agentctl", &["hook"]), "Notification": own}}).to_string(),
    );
    install_as(&home, "my own/.local/bin/agentctl", &INSTALL[1..]).exits(0);
    let program = home.path("my own/.local/bin/agentctl");
    assert_eq!(settings(&home)["hooks"]["Stop"], entry(program.to_str().unwrap(), &["hook"]));
    assert_mentions(&home.ok(&["doctor"]), &["registered for Stop and SessionEnd"]);
    home.ok(&["uninstall"]);
    assert_eq!(settings(&home), json!({"hooks": {"Notification": own}}));
}

#[cfg(unix)]
#[test]
fn the_hook_survives_odd_paths_and_is_silent_once_the_program_is_gone() {
    let (home, program, data) = (machine(), "it's \"my\" $bin `x`/.cargo/bin/agentctl", "da ta's $HOME;");
    install_as(&home, program, &["--scheduler", "none", "--data-dir", data]).exits(0);
    let (line, event) = (&commands(&home, "Stop")[0], session_with(&home, "s", &["reviewer"]));
    shell(&home, line, &event).exits(0);
    assert_mentions(&home.read(&format!("{data}/agent-invocations.jsonl")), &["reviewer"]);
    fs::remove_file(home.path(program)).unwrap();
    assert_eq!(shell(&home, line, "").to_string(), "--- exit 0");
    home.ok(&["uninstall"]);
    assert_eq!(settings(&home), json!({}));
}

#[cfg(unix)]
#[test]
fn linked_settings_stay_linked_and_keep_their_permissions() {
    let home = machine();
    let real = home.write("dotfiles/settings.json", "{}\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, home.path(SETTINGS)).unwrap();
    install(&home, &[]).exits(0);
    assert_mentions(&home.read("dotfiles/settings.json"), &["SessionEnd"]);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn a_dry_run_shows_the_changes_and_makes_none() {
    let home = machine();
    home.write(SETTINGS, stop_hooks(&["stop_agent_tracker.sh"]));
    session_with(&home, "s", &["reviewer"]);
    let before = tree(&home.root);
    let shown = home.ok(&["install", "--scheduler", "systemd", "--observe", "--replace-legacy", "--dry-run"]);
    assert_mentions(&shown, &["+ hooks.SessionEnd", "observe.md", "+Persistent=true", "would run systemctl"]);
    assert_eq!(tree(&home.root), before);

    home.ok(&["install", "--scheduler", "launchd"]);
    let before = tree(&home.root);
    assert_mentions(&home.ok(&["uninstall", "--dry-run"]), &["- hooks", "would remove"]);
    assert_eq!(tree(&home.root), before);
}

#[cfg(unix)]
#[test]
fn settings_that_cannot_be_merged_are_refused_untouched() {
    let cases: [(&[u8], &str); 5] = [
        (b"{\n  \"a\": 1,\n}\n", "settings.json:3:1: not valid JSON: trailing comma\n"),
        (b"[]", "must be JSON objects"),
        (b"{\"hooks\": []}", "must be JSON objects"),
        (b"{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` must be a list"),
        (b"{\"a\": \"\xff\"}", "not UTF-8"),
    ];
    for (text, cause) in cases {
        let home = machine();
        home.write(SETTINGS, text);
        let before = tree(&home.root);
        for args in [&["install", "--scheduler", "systemd"][..], &["uninstall"]] {
            assert_mentions(&home.run(args).exits(2).stderr, &[cause, "it was not changed"]);
        }
        assert_eq!(tree(&home.root), before);
    }
}

#[cfg(unix)]
#[test]
fn the_shipped_snippet_works_by_hand() {
    let home = machine();
    home.write(SETTINGS, include_str!("../../hooks/settings.json"));
    symlink(BINARY, home.path("bin/agentctl")).unwrap();
    shell(&home, &commands(&home, "Stop")[0], &session_with(&home, "s", &["reviewer"])).exits(0);
    assert_eq!(columns(&home.ledger(), "subagent_type"), ["reviewer"]);
    assert_mentions(&home.ok(&["doctor"]), &["registered for Stop and SessionEnd"]);
}

#[cfg(unix)]
#[test]
fn the_older_script_is_noticed_and_retired_on_request() {
    let (home, job) = (machine(), "Library/LaunchAgents/me.summary.plist");
    let plist = "<plist><dict><key>Label</key><string>me.summary</string>\
                 <key>Program</key><string>/x/agent-usage-summary.sh</string></dict></plist>";
    let line = json!({"ts": "2026-06-14T09:00:00Z", "session_id": "s", "tool_use_id": "t", "subagent_type": "veteran", "status": "ok"});
    home.write(job, plist);
    home.write(SETTINGS, stop_hooks(&["~/.claude/hooks/stop_agent_tracker.sh", "bell"]));
    home.write(OLDER_LEDGER, format!("{line}\n"));
    let signs = ["stop_agent_tracker.sh", "me.summary.plist", "--replace-legacy"];
    let first = install(&home, &[]).exits(0);
    assert_mentions(&first.stderr, &signs);
    assert_mentions(&first.stdout, &["veteran"]);
    assert_eq!((commands(&home, "Stop").len(), calls(&home).len()), (3, 0));
    assert_mentions(&home.ok(&["doctor"]), &signs);
    calls(&home);

    install(&home, &["--replace-legacy"]).exits(0);
    assert_eq!(commands(&home, "Stop")[0], "bell");
    assert_eq!(calls(&home), ["launchctl bootout gui/UID/me.summary"]);
    assert_eq!(home.read(&format!("{job}.agentctl-backup-1")), plist);
    assert_mentions(&home.read(".claude/settings.json.agentctl-backup-2"), &[signs[0]]);
    assert_eq!(home.read(OLDER_LEDGER), format!("{line}\n"));
    assert!(!home.ok(&["doctor"]).contains("older script"));
}

#[test]
fn uninstall_says_what_remains() {
    let home = machine();
    home.define("idle");
    session_with(&home, "s", &["reviewer"]);
    install(&home, &["--observe"]).exits(0);
    home.ok(&["prune", "idle", "--apply", "--yes"]);
    let said = home.ok(&["uninstall"]).replace('\n', " ");
    assert_mentions(&said, &["History remains in ~/.claude/agentctl", "1 archived agent"]);
    assert_eq!(
        (home.path(SETTINGS).exists(), home.path(OBSERVE).exists(), home.ledger().len()),
        (false, false, 1)
    );
    assert_mentions(&home.ok(&["uninstall"]), &["No file needs changing"]);
}

#[test]
fn an_observe_command_of_ones_own_is_never_replaced_or_removed() {
    let home = machine();
    home.write(OBSERVE, "Mine.\n");
    assert_mentions(&install(&home, &["--observe"]).exits(2).stderr, &["a command of your own"]);
    assert!(!home.path(SETTINGS).exists());
    home.ok(&["uninstall"]);
    assert_eq!(home.read(OBSERVE), "Mine.\n");
}

#[cfg(unix)]
#[test]
fn observe_is_answered_by_the_hook() {
    let home = machine();
    install(&home, &["--observe"]).exits(0);
    assert_eq!(home.read(OBSERVE), include_str!("../../hooks/observe.md"));
    let ask = |name: &str| {
        let path = home.path(".claude/projects/shop/s.jsonl");
        let event = json!({"hook_event_name": "UserPromptExpansion", "command_name": name, "session_id": "s", "transcript_path": path});
        shell(&home, &commands(&home, "UserPromptExpansion")[0], &event.to_string()).exits(0).stdout
    };
    let reason = || {
        let answer: Value = serde_json::from_str(&ask("observe")).unwrap();
        assert_eq!(answer["decision"], "block");
        answer["reason"].as_str().unwrap().to_owned()
    };
    assert_mentions(&reason(), &["Nothing has happened"]);
    let mut main = home.session("s", HOUR);
    let call = main.call("Bash", json!({"command": "make"}));
    main.error(&call, "Exit code 2");
    home.save(&main);
    assert_mentions(&reason(), &["1 call failed", "agentctl report s --open"]);
    assert_eq!(ask("observe-birds"), "");
}

#[cfg(unix)]
#[test]
fn auto_report_writes_the_report_after_a_turn() {
    let home = machine();
    home.feed(&["hook"], session_with(&home, "before", &["reviewer"])).exits(0);
    home.write(CONFIG, "auto_report = true\n");
    // The detached process inherits descriptor 3, so the pipe closes only when it has ended.
    let line = format!("'{BINARY}' hook 3>&1");
    assert_eq!(shell(&home, &line, &session_with(&home, "s", &["reviewer"])).to_string(), "--- exit 0");
    assert_mentions(&home.read(".claude/agentctl/reports/s/summary.json"), &["reviewer"]);
    assert!(!home.path(".claude/agentctl/reports/before").exists());
}

#[cfg(unix)]
#[test]
fn help_completions_and_man_cover_every_command() {
    let home = machine();
    let (help, man) = (home.ok(&["--help"]), home.ok(&["man"]));
    assert_mentions(
        &help,
        &["Start here", "Where did the money, or the usage limit, go?", "For other programs:"],
    );
    assert_mentions(
        &man,
        &[".TH agentctl 1", "agentctl install \\-\\-dry\\-run", "Exit status", ".SH FILES"],
    );
    let names = crate::reference::commands_in(&help);
    assert_eq!(names.len(), man.matches(".SH \"AGENTCTL ").count());
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&home.ok(&["completions", shell]), &[&names[..], &["replace-legacy"]].concat());
    }
    for name in names {
        let help = home.ok(&[name, "--help"]);
        assert!(help.lines().all(|line| line.chars().count() <= 80), "{help}");
    }
    let mut bash = home.command("bash");
    bash.arg("-n");
    home.finish(bash, home.ok(&["completions", "bash"])).exits(0);
}

#[test]
fn observe_is_refused_for_a_client_that_would_skip_the_settings() {
    let home = machine();
    let mut main = home.session("s1", HOUR);
    main.prompt("More.")["version"] = "2.1.100".into();
    home.save(&main);
    let before = tree(&home.root);
    assert_mentions(&install(&home, &["--observe"]).exits(2).stderr, &["2.1.100", "--observe"]);
    assert_eq!(tree(&home.root), before);

    main.prompt("After the update.")["version"] = "2.1.101".into();
    home.save(&main);
    install(&home, &["--observe"]).exits(0);
}
