//! The daily job: its files, its activation against stand-in schedulers, and `daily` itself.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::common::{CONFIG, assert_mentions, columns, forget_transcripts, session_with};
use crate::doctor::check;
use crate::install::{SETTINGS, install};
#[cfg(unix)]
use crate::install::{install_as, shell};
use crate::support::{BINARY, Home};

const PLIST: &str = "Library/LaunchAgents/local.agentctl.daily.plist";
const SERVICE: &str = ".config/systemd/user/agentctl-daily.service";
const TIMER: &str = ".config/systemd/user/agentctl-daily.timer";
const SUMMARY: &str = ".claude/logs/agent-usage-latest.md";

const STAND_IN: &str = r#"#!/bin/sh
echo "${0##*/} $*" | sed "s|$HOME|~|; s|gui/$(id -u)|gui/UID|" >> "$HOME/calls"
for word; do
  if [ -e "$HOME/refused/${word##*/}" ]; then echo "will not $word" >&2; exit 1; fi
  if [ -e "$HOME/busy/${word##*/}" ]; then rm "$HOME/busy/${word##*/}"; exit 5; fi
  if [ -f "$HOME/answers/${word##*/}" ]; then cat "$HOME/answers/${word##*/}"; fi
done
"#;

/// A home whose schedulers only note their arguments.
pub fn machine() -> Home {
    let home = Home::new();
    #[cfg(unix)]
    for program in ["bin/launchctl", "bin/systemctl", "bin/schtasks"] {
        // Written by a child: a file that this process has open may be busy when another test forks.
        shell(&home, &format!("mkdir -p bin && cat > {program}"), STAND_IN).exits(0);
        fs::set_permissions(home.path(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    home
}

/// Makes the stand-ins fail any command with this word.
#[cfg(unix)]
pub fn refuse(home: &Home, word: &str) {
    home.write(&format!("refused/{word}"), "");
}

/// What the stand-ins were asked since the last look.
#[cfg(unix)]
pub fn calls(home: &Home) -> Vec<String> {
    let text = fs::read_to_string(home.path("calls")).unwrap_or_default();
    home.write("calls", "");
    text.lines().map(Into::into).collect()
}

fn names_in(home: &Home, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(home.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[cfg(unix)]
#[test]
fn launchd_gets_absolute_paths_and_is_booted_out_first() {
    let home = machine();
    refuse(&home, "bootout");
    install_as(&home, "R&D <x>/.local/bin/agentctl", &["--scheduler", "launchd", "--at", "15:10"]).exits(0);
    let plist = home.read(PLIST).replace(home.root.to_str().unwrap(), "ROOT");
    let words = "ROOT/R&amp;D &lt;x&gt;/.local/bin/agentctl|daily|--claude-dir|ROOT/.claude|--data-dir|ROOT/.claude/agentctl";
    assert_mentions(&plist, &[&words.replace('|', "</string>\n    <string>"), "RunAtLoad"]);
    assert_mentions(&plist, &["Hour</key>\n    <integer>15<", "Minute</key>\n    <integer>10<"]);
    let bootout = "launchctl bootout gui/UID/local.agentctl.daily";
    assert_eq!(
        calls(&home),
        [
            bootout,
            "launchctl enable gui/UID/local.agentctl.daily",
            &format!("launchctl bootstrap gui/UID ~/{PLIST}")
        ]
    );
    assert_eq!(check(&home, "schedule"), "ok launchd, daily at 15:10 null");

    calls(&home);
    home.ok(&["uninstall"]);
    assert_eq!(calls(&home), [bootout]);
    assert!(!home.path(PLIST).exists());
}

#[cfg(unix)]
#[test]
fn a_job_file_that_others_may_write_is_mended_and_loaded_again() {
    let home = machine();
    let mode = || home.path(PLIST).metadata().unwrap().mode() & 0o777;
    shell(&home, &format!("umask 002; '{BINARY}' install --scheduler launchd"), "").exits(0);
    assert_eq!(mode(), 0o644);
    fs::set_permissions(home.path(PLIST), fs::Permissions::from_mode(0o664)).unwrap();
    calls(&home);
    home.ok(&["install"]);
    assert!(mode() == 0o644 && calls(&home).iter().any(|call| call.contains("bootstrap")));
}

#[cfg(unix)]
#[test]
fn a_label_that_is_loaded_but_disabled_is_not_active() {
    let home = machine();
    home.ok(&["install", "--scheduler", "launchd"]);
    let list = r#"[ "$1" != print-disabled ] || echo '"local.agentctl.daily" => disabled'"#;
    shell(&home, "cat >> bin/launchctl", list).exits(0);
    assert_mentions(&check(&home, "schedule"), &["warning", "not active", "agentctl install"]);
    assert_mentions(&home.ok(&["install"]), &["ran launchctl enable"]);
}

#[cfg(unix)]
#[test]
fn uninstall_removes_the_timers_stamp() {
    let home = machine();
    home.ok(&["install", "--scheduler", "systemd"]);
    let stamp = home.write(".local/share/systemd/timers/stamp-agentctl-daily.timer", "");
    home.ok(&["uninstall"]);
    assert!(!stamp.exists());
}

#[cfg(unix)]
#[test]
fn task_scheduler_is_given_the_file_and_told_to_forget_it() {
    let (home, task) = (machine(), "AppData/Local/agentctl/agentctl-daily.xml");
    home.ok(&["install", "--scheduler", "schtasks", "--at", "07:05"]);
    assert_eq!(calls(&home), [format!("schtasks /create /tn agentctl-daily /xml ~/{task} /f")]);
    assert_eq!(check(&home, "schedule"), "ok schtasks, daily at 07:05 null");
    calls(&home);
    home.ok(&["uninstall"]);
    assert_eq!(calls(&home), ["schtasks /delete /tn agentctl-daily /f"]);
    assert!(!home.path(task).exists());
}

#[cfg(unix)]
#[test]
fn bootstrap_is_tried_again_while_launchd_is_busy() {
    let home = machine();
    home.write("busy/bootstrap", "");
    home.ok(&["install", "--scheduler", "launchd"]);
    assert_eq!(calls(&home).iter().filter(|call| call.contains("bootstrap")).count(), 2);
}

#[cfg(unix)]
#[test]
fn an_unchanged_job_is_left_alone_while_it_is_active() {
    for (scheduler, question, start) in
        [("launchd", "print", "bootstrap"), ("systemd", "is-enabled", "restart")]
    {
        let home = machine();
        let is_started_by = |flags: &[&str]| {
            home.ok(&[&["install", "--scheduler", scheduler], flags].concat());
            calls(&home).iter().any(|call| call.contains(start))
        };
        assert!(is_started_by(&[]));
        assert!(!is_started_by(&[]));
        assert!(is_started_by(&["--at", "08:00"]));
        refuse(&home, question);
        assert!(is_started_by(&[]));
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_the_scheduler_has_not_loaded_is_loaded_by_the_next_install() {
    for (scheduler, question, answer, start) in [
        ("launchd", "print", "\targuments = {\n\t\t/old/agentctl\n\t}\n", "bootstrap"),
        ("systemd", "show", "NeedDaemonReload=yes\n", "daemon-reload"),
        ("schtasks", "query", "", "/create"),
    ] {
        let home = machine();
        home.ok(&["install", "--scheduler", scheduler, "--no-start"]);
        home.write(&format!("answers/{question}"), answer);
        home.ok(&["install"]);
        assert!(calls(&home).iter().any(|call| call.contains(start)), "{scheduler}");
    }
}

#[cfg(unix)]
#[test]
fn systemd_gets_escaped_paths_and_a_persistent_timer() {
    let home = machine();
    install_as(
        &home,
        "5% $off/.local/bin/agentctl",
        &["--scheduler", "systemd", "--data-dir", "a \"%h\" $b"],
    )
    .exits(0);
    let line = r#"ExecStart="~/5%% $off/.local/bin/agentctl" daily --claude-dir "~/.claude" --data-dir "~/a \"%%h\" $$b""#;
    assert_mentions(&home.read(SERVICE).replace(home.root.to_str().unwrap(), "~"), &[line]);
    assert_mentions(&home.read(TIMER), &["OnCalendar=*-*-* 10:15:00", "Persistent=true"]);
    let user = |step: &str| format!("systemctl --user {}", step.replace('@', "agentctl-daily.timer"));
    assert_eq!(calls(&home), ["daemon-reload", "enable @", "restart @"].map(user));
    assert_eq!(check(&home, "schedule"), "ok systemd, daily at 10:15 null");

    calls(&home);
    assert_mentions(&home.ok(&["uninstall"]), &["ran systemctl --user disable"]);
    assert_eq!(calls(&home), ["disable --now @", "daemon-reload"].map(user));
    assert!(names_in(&home, ".config/systemd/user").is_empty());
}

#[cfg(unix)]
#[test]
fn a_path_that_systemd_cannot_run_is_refused_before_any_change() {
    let home = machine();
    assert_mentions(
        &install_as(&home, "it's/.local/bin/agentctl", &["--scheduler", "systemd"]).exits(2).stderr,
        &["quote"],
    );
    assert!(!home.path(SETTINGS).exists());
}

#[cfg(unix)]
#[test]
fn units_follow_xdg_config_home_and_no_start_tells_no_scheduler() {
    let home = machine();
    let mut command = home.command(BINARY);
    command
        .args(["install", "--scheduler", "systemd", "--no-start"])
        .env("XDG_CONFIG_HOME", home.path("xdg"));
    assert_mentions(&home.finish(command, "").exits(0).stdout, &["not started"]);
    assert_eq!((names_in(&home, "xdg/systemd/user").len(), calls(&home).len()), (2, 0));
}

#[cfg(unix)]
#[test]
fn another_install_keeps_the_time_and_leaves_one_job() {
    let home = machine();
    home.ok(&["install", "--scheduler", "launchd", "--at", "7:05"]);
    home.ok(&["install"]);
    assert_eq!(check(&home, "schedule"), "ok launchd, daily at 07:05 null");
    home.ok(&["install", "--scheduler", "systemd"]);
    assert_eq!(check(&home, "schedule"), "ok systemd, daily at 07:05 null");
    assert!(!home.path(PLIST).exists());
    assert_mentions(&home.run(&["install", "--at", "24:00"]).exits(2).stderr, &["looks like 10:15"]);
}

#[cfg(unix)]
#[test]
fn a_second_profile_gets_its_own_job() {
    for (scheduler, folder, files) in
        [("launchd", "Library/LaunchAgents", 1), ("systemd", ".config/systemd/user", 2)]
    {
        let home = machine();
        home.ok(&["install", "--scheduler", scheduler]);
        let first = names_in(&home, folder);
        home.ok(&["install", "--scheduler", scheduler, "--claude-dir", "work"]);
        assert_eq!(names_in(&home, folder).len(), 2 * files);
        assert_mentions(&home.read("work/settings.json"), &["hook --claude-dir"]);
        home.ok(&["uninstall", "--claude-dir", "work"]);
        assert_eq!(names_in(&home, folder), first);
    }
}

#[cfg(unix)]
#[test]
fn a_scheduler_that_refuses_is_quoted() {
    let home = machine();
    refuse(&home, "enable");
    let ran = home.run(&["install", "--scheduler", "systemd"]).exits(2);
    assert_mentions(&ran.stderr, &["will not enable", "--scheduler none"]);
    assert!(home.path(TIMER).exists() && home.path(SETTINGS).exists());
}

#[test]
#[cfg(target_os = "linux")]
fn linux_uses_systemd_only_where_it_answers() {
    let (with, without) = (machine(), machine());
    refuse(&without, "show-environment");
    assert_mentions(&with.ok(&["install"]), &["Every day at 10:15"]);
    assert_mentions(&without.ok(&["install"]), &["crontab -e"]);
    assert!(with.path(TIMER).exists() && !without.path(TIMER).exists());
}

#[cfg(unix)]
#[test]
fn the_cron_line_runs_the_daily_job() {
    let home = machine();
    let said = install(&home, &["--at", "08:30", "--data-dir", "it's 100% data"]).exits(0).stdout;
    let line = said.lines().find_map(|line| line.strip_prefix("30 8 * * * ")).unwrap();
    assert_eq!(line.matches('%').count(), line.matches("\\%").count());
    assert_eq!(shell(&home, line, "").to_string(), "--- exit 0");
    assert_mentions(&home.read("it's 100% data/daily.log"), &["ok"]);
    assert!(calls(&home).is_empty());
}

#[cfg(unix)]
#[test]
fn the_shipped_job_files_are_understood_when_copied_by_hand() {
    let home = machine();
    home.write(SERVICE, include_str!("../../systemd/agentctl-daily.service"));
    home.write(TIMER, include_str!("../../systemd/agentctl-daily.timer"));
    assert_mentions(&check(&home, "schedule"), &["fault", "~/.cargo/bin/agentctl"]);
    shell(&home, &format!("mkdir -p .cargo/bin && ln -s '{BINARY}' .cargo/bin/agentctl"), "").exits(0);
    assert_eq!(check(&home, "schedule"), "ok systemd, daily at 10:15 null");
    home.ok(&["uninstall"]);
    let plist = include_str!("../../launchd/local.agentctl.daily.plist");
    home.write(PLIST, plist.replace("/usr/local/bin/agentctl", BINARY));
    assert_eq!(check(&home, "schedule"), "ok launchd, daily at 10:15 null");
}

#[cfg(unix)]
#[test]
fn daily_replaces_the_summary_whole_and_recreates_its_folder() {
    let home = machine();
    home.define("idle");
    session_with(&home, "s", &["reviewer"]);
    home.ok(&["daily"]);
    assert_mentions(&home.read(SUMMARY), &["(last 7d)", "(last 30d)", "reviewer", "- idle"]);
    let inode = || home.path(SUMMARY).metadata().unwrap().ino();
    let first = inode();
    session_with(&home, "t", &["planner"]);
    home.ok(&["daily"]);
    assert_ne!(inode(), first, "a reader could have seen half a file");
    assert_eq!(names_in(&home, ".claude/logs"), ["agent-usage-latest.md"]);
    fs::remove_dir_all(home.path(".claude/logs")).unwrap();
    home.ok(&["daily"]);
    assert_mentions(&home.read(SUMMARY), &["planner"]);
    assert_mentions(&home.run(&["daily", "--demo"]).exits(2).stderr, &["without --demo"]);
}

#[test]
fn daily_refreshes_the_index_and_the_session_summaries() {
    let home = machine();
    home.define("first");
    home.ok(&["index"]);
    home.define("second");
    session_with(&home, "s", &["first"]);
    home.ok(&["daily"]);
    assert_mentions(&home.read(".claude/agents/INDEX.md"), &["second"]);
    forget_transcripts(&home);
    assert_eq!(columns(home.json(&["sessions"])["sessions"].as_array().unwrap(), "session_id"), ["s"]);
}

#[test]
fn a_failed_daily_keeps_the_last_summary_and_shows_in_doctor() {
    let home = machine();
    home.ok(&["daily"]);
    let good = home.read(SUMMARY);
    session_with(&home, "s", &["reviewer"]);
    home.write(CONFIG, "origin = ");
    home.run(&["daily"]).exits(2);
    assert_eq!(home.read(SUMMARY), good);
    home.write(CONFIG, "");
    assert_mentions(&check(&home, "daily runs"), &["fault", "config.toml"]);
    home.ok(&["daily"]);
    assert_mentions(&check(&home, "daily runs"), &["ok it last ran"]);
}

/// The kernel reports every open of a watched folder, or of a file in it.
#[test]
#[cfg(target_os = "linux")]
fn daily_opens_nothing_in_a_project_folder() {
    use rustix::fs::inotify;

    let home = machine();
    home.write("shop/.claude/agents/local.md", "---\nname: only-in-shop\ndescription: Local.\n---\n");
    for file in [".claude/settings.json", ".claude/settings.local.json", ".mcp.json", "CLAUDE.md", ".git"] {
        home.write(&format!("shop/{file}"), "{}");
    }
    session_with(&home, "s", &["reviewer"]);
    let watcher = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    for folder in ["shop", "shop/.claude", "shop/.claude/agents"] {
        inotify::add_watch(&watcher, home.path(folder), inotify::WatchFlags::OPEN).unwrap();
    }
    let mut events = fs::File::from(watcher);
    let mut was_opened = || std::io::Read::read(&mut events, &mut [0; 4096]).is_ok();
    home.ok(&["daily"]);
    assert!(!was_opened());
    assert_mentions(&home.ok(&["summary"]), &["only-in-shop"]);
    assert!(was_opened(), "the watch sees nothing");
}
