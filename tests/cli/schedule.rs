//! The daily job's files, and its activation against stand-in schedulers.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::common::assert_mentions;
use crate::doctor::check;
use crate::install::{SETTINGS, install};
#[cfg(unix)]
use crate::install::{install_as, shell};
use crate::support::clock::DAY;
use crate::support::{BINARY, Home};

pub const PLIST: &str = "Library/LaunchAgents/local.agentctl.daily.plist";
pub const UNITS: &str = ".config/systemd/user";
pub const SERVICE: &str = ".config/systemd/user/agentctl-daily.service";
pub const TIMER: &str = ".config/systemd/user/agentctl-daily.timer";
const TASK: &str = "AppData/Local/agentctl/agentctl-daily.xml";

/// Notes its arguments, and for each word of them heeds a file in `refused`, `busy` or `answers`. As systemctl,
/// it also plays a timer that is active from `restart` until `stop`. A line from `answers` comes first, and so wins.
const STAND_IN: &str = r#"#!/bin/sh
echo "${0##*/} $*" | sed "s|$HOME|~|; s|gui/$(id -u)|gui/UID|; s|user-[0-9a-f]\{8\}|USER|" >> "$HOME/calls"
for word; do
  if [ -e "$HOME/refused/${word##*/}" ]; then echo "will not $word" >&2; exit 1; fi
  if [ -e "$HOME/busy/${word##*/}" ]; then rm "$HOME/busy/${word##*/}"; exit 5; fi
  if [ -f "$HOME/answers/${word##*/}" ]; then cat "$HOME/answers/${word##*/}"; fi
done
units=$HOME/.config/systemd/user
case "$1 $2 $3" in
  "--user enable "*) mkdir -p "$units/timers.target.wants" && ln -sf "$units/$3" "$units/timers.target.wants/" ;;
  "--user restart "*) cp "$units/$3" "$HOME/started-$3" ;;
  "--user stop "*) rm -f "$HOME/started-$3" ;;
  "--user show --property=UnitPath") echo "UnitPath=/etc/systemd/user $units" ;;
  "--user show "*)
    if [ -e "$units/$4" ]; then echo "LoadState=loaded"; echo "FragmentPath=$units/$4"; fi
    if [ -L "$units/timers.target.wants/$4" ]; then echo "UnitFileState=enabled"; fi
    if [ -e "$HOME/started-$4" ]; then
      echo "ActiveState=active"
      sed -n 's|^OnCalendar=.*|TimersCalendar={ & ; next_elapse=n/a }|p' "$HOME/started-$4"
    fi ;;
esac
"#;

/// A home whose schedulers are stand-ins.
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

/// What the stand-ins were told to do since the last look, without the questions.
#[cfg(unix)]
pub fn calls(home: &Home) -> Vec<String> {
    let text = fs::read_to_string(home.path("calls")).unwrap_or_default();
    home.write("calls", "");
    let is_question = |call: &str| [" show", " print", " /query"].iter().any(|word| call.contains(word));
    text.lines().filter(|call| !is_question(call)).map(Into::into).collect()
}

pub fn names_in(home: &Home, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(home.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// The files and links of ours anywhere under a folder.
#[cfg(unix)]
pub fn left_in(home: &Home, folder: &str) -> Vec<String> {
    let found = shell(home, &format!("cd {folder} && find . -name '*agentctl*' | sort"), "").stdout;
    found.lines().map(|path| path.trim_start_matches("./").into()).collect()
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
    let mode = || home.path(PLIST).metadata().unwrap().permissions().mode() & 0o777;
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
    let home = machine();
    home.ok(&["install", "--scheduler", "schtasks", "--at", "07:05"]);
    assert_eq!(calls(&home), [format!("schtasks /create /tn agentctl-daily-USER /xml ~/{TASK} /f")]);
    assert_eq!(check(&home, "schedule"), "ok schtasks, daily at 07:05 null");
    home.ok(&["uninstall"]);
    assert_eq!(calls(&home), ["schtasks /delete /tn agentctl-daily-USER /f"]);
    assert!(!home.path(TASK).exists());
}

#[cfg(unix)]
#[test]
fn each_user_has_a_task_name_of_their_own() {
    let name = |home: &Home| {
        let said = home.ok(&["install", "--scheduler", "schtasks", "--dry-run"]);
        said.split_once("/tn ").unwrap().1.split(' ').next().unwrap().to_owned()
    };
    let (first, second) = (machine(), machine());
    assert_eq!(name(&first), name(&first));
    assert_ne!(name(&first), name(&second));
}

#[cfg(unix)]
#[test]
fn a_task_under_the_shared_name_is_deleted_only_if_it_is_this_users() {
    for is_own in [true, false] {
        for command in ["install", "uninstall"] {
            let (home, other) = (machine(), machine());
            for home in [&home, &other] {
                home.ok(&["install", "--scheduler", "schtasks", "--no-start"]);
            }
            home.write("answers/agentctl-daily", if is_own { home.read(TASK) } else { other.read(TASK) });
            home.ok(&[command]);
            assert_eq!(calls(&home).contains(&"schtasks /delete /tn agentctl-daily /f".into()), is_own);
        }
    }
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
    for (scheduler, question, start) in [("launchd", "print", "bootstrap"), ("systemd", "show", "restart")] {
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
        home.ok(&["install", "--scheduler", scheduler]);
        calls(&home);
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
    assert_mentions(&home.ok(&["uninstall"]), &["ran systemctl --user stop"]);
    let steps = ["stop @ agentctl-daily.service", "daemon-reload", "reset-failed @ agentctl-daily.service"];
    assert_eq!(calls(&home), steps.map(user));
    assert_eq!(left_in(&home, UNITS), [""; 0]);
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
    assert_eq!(names_in(&home, "xdg/systemd/user").len(), 2);
    assert!(!home.path("calls").exists());
}

#[cfg(unix)]
#[test]
fn units_go_where_systemd_looks_when_only_the_shell_has_xdg_config_home() {
    let home = machine();
    let in_shell = |words: &str| shell(&home, &format!("XDG_CONFIG_HOME=$HOME/xdg '{BINARY}' {words}"), "");
    in_shell("install --scheduler systemd --no-start").exits(0);
    in_shell("install").exits(0);
    assert!(home.path(TIMER).exists() && left_in(&home, "xdg").is_empty());
    assert_mentions(&in_shell("doctor").stdout, &["systemd, daily at 10:15"]);
    in_shell("uninstall").exits(0);
    assert_eq!(left_in(&home, UNITS), [""; 0]);

    // Here it is systemd that has the variable.
    let answer = r#"s|echo "UnitPath=.*"|echo UnitPath=/elsewhere/systemd/user|"#;
    shell(&home, &format!("sed '{answer}' bin/launchctl > bin/systemctl"), "").exits(0);
    assert_mentions(&home.run(&["install", "--scheduler", "systemd"]).exits(2).stderr, &["XDG_CONFIG_HOME"]);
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
    for (scheduler, folder) in [("launchd", "Library/LaunchAgents"), ("systemd", UNITS)] {
        let home = machine();
        home.ok(&["install", "--scheduler", scheduler]);
        let first = left_in(&home, folder);
        home.ok(&["install", "--scheduler", scheduler, "--claude-dir", "work"]);
        assert_eq!(left_in(&home, folder).len(), 2 * first.len());
        assert_mentions(&home.read("work/settings.json"), &["hook --claude-dir"]);
        home.ok(&["uninstall", "--claude-dir", "work"]);
        assert_eq!(left_in(&home, folder), first);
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
    let start =
        "systemctl --user enable agentctl-daily.timer && systemctl --user restart agentctl-daily.timer";
    shell(&home, start, "").exits(0);
    assert_mentions(&check(&home, "schedule"), &["fault", "~/.cargo/bin/agentctl"]);
    shell(&home, &format!("mkdir -p .cargo/bin && ln -s '{BINARY}' .cargo/bin/agentctl"), "").exits(0);
    assert_eq!(check(&home, "schedule"), "ok systemd, daily at 10:15 null");
    home.ok(&["uninstall"]);
    assert_eq!(left_in(&home, UNITS), [""; 0]);
    let plist = include_str!("../../launchd/local.agentctl.daily.plist");
    home.write(PLIST, plist.replace("/usr/local/bin/agentctl", BINARY));
    assert_eq!(check(&home, "schedule"), "ok launchd, daily at 10:15 null");
}

#[cfg(unix)]
#[test]
fn only_a_file_that_was_edited_by_hand_gets_a_backup() {
    for (scheduler, file, shipped, own) in [
        ("systemd", SERVICE, "Nice=10", "Nice=19"),
        ("systemd", SERVICE, "\" daily ", "\" daily --no-sync "),
        ("systemd", TIMER, "*-*-*", "Mon *-*-*"),
        ("launchd", PLIST, "Background", "Standard"),
        ("schtasks", TASK, "PT1H", "PT2H"),
    ] {
        let home = machine();
        let backup = |number: u32| format!("{file}.agentctl-backup-{number}");
        let edit = || {
            let edited = home.read(file).replace(shipped, own);
            assert_ne!(home.read(file), edited);
            home.write(file, &edited);
            edited
        };
        home.ok(&["install", "--scheduler", scheduler, "--data-dir", "my 5% $data"]);
        home.ok(&["install", "--at", "08:00"]);
        assert!(!home.path(&backup(1)).exists(), "{file}");

        let edited = edit();
        assert_mentions(&home.ok(&["install"]), &["saved a backup as"]);
        assert!(home.read(&backup(1)) == edited && !home.read(file).contains(own), "{file}");
        let edited = edit();
        home.ok(&["uninstall"]);
        assert!(home.read(&backup(2)) == edited && !home.path(file).exists(), "{file}");
    }
}

#[cfg(unix)]
#[test]
fn the_files_behind_linked_units_are_never_changed() {
    let shipped = [
        ("agentctl-daily.service", include_str!("../../systemd/agentctl-daily.service")),
        ("agentctl-daily.timer", include_str!("../../systemd/agentctl-daily.timer")),
    ];
    for installs_first in [true, false] {
        let home = machine();
        let enabled = home.path(UNITS).join("timers.target.wants/agentctl-daily.timer");
        fs::create_dir_all(enabled.parent().unwrap()).unwrap();
        for (name, text) in shipped {
            symlink(home.write(&format!("checkout/{name}"), text), home.path(UNITS).join(name)).unwrap();
        }
        symlink(home.path("checkout/agentctl-daily.timer"), &enabled).unwrap();
        if installs_first {
            home.ok(&["install", "--at", "08:00"]);
            assert_eq!(check(&home, "schedule"), "ok systemd, daily at 08:00 null");
        }
        home.ok(&["uninstall"]);
        assert_eq!(left_in(&home, UNITS), [""; 0]);
        for (name, text) in shipped {
            assert_eq!(home.read(&format!("checkout/{name}")), text);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_choice_of_no_scheduler_is_kept_with_its_time_and_never_warned_of() {
    let mut home = machine();
    let assert_is_quiet = |home: &Home| {
        assert!(!home.ok(&["doctor"]).contains("fix:") && !home.ok(&["status"]).contains("daily job"));
    };
    install(&home, &["--at", "07:30"]).exits(0);
    assert_mentions(&home.ok(&["install"]), &["No file needs changing", "30 7 * * *"]);
    assert!(calls(&home).is_empty());
    home.now += 10 * DAY;
    assert_is_quiet(&home);
    home.ok(&["daily"]);
    home.now += 10 * DAY;
    assert_is_quiet(&home);

    home.ok(&["install", "--scheduler", "systemd"]);
    assert_eq!(check(&home, "schedule"), "ok systemd, daily at 07:30 null");
    assert_is_quiet(&home);
    install(&home, &[]).exits(0);
    home.ok(&["uninstall"]);
    assert_mentions(&home.ok(&["install"]), &["Every day at 10:15"]);
}

#[test]
#[cfg(target_os = "linux")]
fn finding_no_scheduler_is_no_choice_against_one() {
    let home = machine();
    refuse(&home, "--user");
    assert_mentions(&home.ok(&["install", "--at", "07:30"]), &["30 7 * * *"]);
    assert_mentions(&check(&home, "schedule"), &["warning", "crontab"]);
    fs::remove_dir_all(home.path("refused")).unwrap();
    assert_mentions(&home.ok(&["install"]), &["Every day at 07:30"]);
}
