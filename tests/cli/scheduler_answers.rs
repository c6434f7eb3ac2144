//! `doctor`, `install` and `uninstall` go by what the scheduler says, and not by the job's files.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::assert_mentions;
use crate::doctor::check;
use crate::install::SETTINGS;
use crate::schedule::{TIMER, UNITS, calls, left_in, machine, refuse};
use crate::support::Home;
use crate::support::clock::{DAY, HOUR};

const OF_TIMER: &str = "answers/agentctl-daily.timer";
const OF_SERVICE: &str = "answers/agentctl-daily.service";

fn installed(scheduler: &str) -> Home {
    let home = machine();
    home.ok(&["install", "--scheduler", scheduler]);
    home
}

fn fail_service(home: &Home, result: &str, status: u32, time: &str) {
    let lines = format!(
        "ActiveState=failed\nResult={result}\nExecMainStatus={status}\nInactiveEnterTimestamp=Mon {time} UTC\n"
    );
    home.write(OF_SERVICE, lines);
}

#[test]
fn the_schedule_is_as_systemd_has_it() {
    for (file, answer, expected) in [
        (
            OF_TIMER,
            "ActiveState=inactive",
            "warning the systemd job is installed, but not active: its timer is stopped",
        ),
        (OF_TIMER, "UnitFileState=enabled-runtime", "will not start at the next login"),
        (OF_TIMER, "LoadState=masked", "`systemctl --user unmask agentctl-daily.timer`"),
        (OF_SERVICE, "LoadState=masked", "`systemctl --user unmask agentctl-daily.service`"),
        (OF_SERVICE, "LoadState=bad-setting", "cannot load its files"),
        (OF_TIMER, "NeedDaemonReload=yes", "warning the job's files have changed"),
        (
            OF_SERVICE,
            "ExecStart={ path=/gone/a b ; argv[]=/gone/a b daily }",
            "fault the systemd job runs /gone/a b,",
        ),
        (
            OF_TIMER,
            "TimersCalendar={ OnCalendar=Sat *-*-* 06:00:00 ; next_elapse=n/a }",
            "ok systemd, at Sat *-*-* 06:00:00 and *-*-* 10:15:00",
        ),
    ] {
        let home = installed("systemd");
        home.write(file, format!("{answer}\n"));
        assert_mentions(&check(&home, "schedule"), &[expected]);
    }
}

#[test]
fn a_scheduler_that_does_not_answer_is_not_called_inactive() {
    for (scheduler, questions) in [("systemd", &["--user"][..]), ("launchd", &["print", "print-disabled"])] {
        let home = installed(scheduler);
        for question in questions {
            refuse(&home, question);
        }
        assert_mentions(&check(&home, "schedule"), &["warning", "does not answer", "login session"]);
        home.ok(&["daily"]);
        assert_mentions(&check(&home, "schedule"), &["ok", "ran lately"]);
    }
}

#[test]
fn a_run_that_could_not_start_or_was_killed_is_a_fault_whatever_the_log_says() {
    let home = installed("systemd");
    fail_service(&home, "exit-code", 203, "2026-06-15 10:15:02");
    let parts = ["fault", "the run of 2026-06-15 10:15 failed (exit code 203)", "systemctl --user start"];
    assert_mentions(&check(&home, "daily runs"), &parts);
    home.ok(&["daily"]);
    fail_service(&home, "oom-kill", 9, "2026-06-15 10:15:02");
    assert_mentions(&check(&home, "daily runs"), &["fault", "out of memory"]);

    home.ok(&["install", "--at", "08:00"]);
    assert!(calls(&home).iter().any(|call| call.contains("reset-failed")));
}

#[test]
fn an_error_of_its_own_is_over_once_a_later_run_goes_well() {
    let mut home = installed("systemd");
    home.ok(&["daily"]);
    fail_service(&home, "exit-code", 2, "2026-06-15 12:30:00");
    home.now += HOUR;
    assert_mentions(&check(&home, "daily runs"), &["fault", "exit code 2"]);
    home.ok(&["daily"]);
    assert_mentions(&check(&home, "daily runs"), &["ok it last ran 2026-06-15 13:00"]);
}

#[test]
fn launchd_is_asked_how_the_last_run_ended_and_when_it_runs() {
    for (answer, name, expected) in [
        ("last exit code = (never exited)", "daily runs", "ok it has not run yet"),
        ("last exit code = 0", "daily runs", "ok it has not run yet"),
        (
            "last exit code = 78: EX_CONFIG",
            "daily runs",
            "fault launchd says that the last run failed (exit code 78",
        ),
        ("last terminating signal = Killed: 9", "daily runs", "(signal Killed: 9)"),
        ("arguments = {\n\t\t/old/agentctl\n\t}", "schedule", "warning the job's files have changed"),
    ] {
        let home = installed("launchd");
        home.write("answers/print", format!("job = {{\n\tstate = not running\n\t{answer}\n}}\n"));
        assert_mentions(&check(&home, name), &[expected]);
    }
}

#[test]
fn a_job_that_has_never_run_is_overdue_after_three_days() {
    for scheduler in ["systemd", "launchd", "schtasks"] {
        let mut home = installed(scheduler);
        home.now += 3 * DAY;
        home.ok(&["install"]);
        assert_eq!(check(&home, "daily runs"), "ok it has not run yet null");
        home.now += HOUR;
        assert_mentions(&check(&home, "daily runs"), &["warning it has never run", "2026-06-15"]);
        assert_mentions(&home.ok(&["status"]), &["The daily job has never run."]);

        // A job that was set up by hand is as old as its file.
        fs::remove_file(home.path(".claude/agentctl/schedule.json")).unwrap();
        if scheduler == "systemd" {
            crate::agents::set_age(&home, &home.path(TIMER), 4);
            assert_mentions(&check(&home, "daily runs"), &["warning it has never run"]);
        }
    }
}

#[test]
fn install_leaves_a_mask_and_says_how_to_lift_it() {
    let home = machine();
    fs::create_dir_all(home.path(UNITS)).unwrap();
    symlink("/dev/null", home.path(TIMER)).unwrap();
    assert_mentions(
        &home.run(&["install"]).exits(2).stderr,
        &["systemctl --user unmask agentctl-daily.timer"],
    );
    assert!(home.path(TIMER).is_symlink() && !home.path(SETTINGS).exists());
}

#[test]
fn uninstall_fails_where_it_cannot_reach_systemd_and_a_later_one_stops_the_timer() {
    let home = installed("systemd");
    refuse(&home, "--user");
    assert_mentions(&home.run(&["uninstall"]).exits(2).stderr, &["may still run", "login session"]);
    assert_eq!(left_in(&home, UNITS), [""; 0]);
    assert!(!home.path(SETTINGS).exists());

    fs::remove_dir_all(home.path("refused")).unwrap();
    assert_mentions(&home.ok(&["uninstall"]), &["ran systemctl --user stop"]);
    assert_mentions(&home.ok(&["uninstall"]), &["No file needs changing"]);
}

#[test]
fn a_timer_that_was_never_started_needs_no_systemd_to_go() {
    let home = machine();
    refuse(&home, "--user");
    home.ok(&["install", "--scheduler", "systemd", "--no-start"]);
    assert_eq!(home.run(&["uninstall"]).exits(0).stderr, "");
}

#[test]
fn a_job_that_outlives_its_files_is_reported() {
    for (scheduler, file, answer, fix) in [
        ("systemd", "refused/stop", "", "systemctl --user stop agentctl-daily.timer"),
        ("launchd", "answers/print", "\tstate = not running\n", "launchctl bootout gui/"),
        ("schtasks", "answers/query", "<Task></Task>", "schtasks /delete /tn agentctl-daily-user-"),
    ] {
        for (args, status) in [(&["uninstall"][..], 2), (&["install", "--scheduler", "none"], 0)] {
            let home = installed(scheduler);
            home.write(file, answer);
            assert_mentions(&home.run(args).exits(status).stderr, &["still", fix]);
        }
    }
}
