//! What only Windows does. No test here tells Task Scheduler anything.

use std::fs;
use std::os::windows::process::CommandExt;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, launch, session_with};
use crate::doctor::check;
use crate::install::{SETTINGS, install, settings};
use crate::support::clock::HOUR;
use crate::support::{BINARY, Home, hook_event};

#[test]
fn the_hook_is_a_program_with_arguments_and_records() {
    let home = Home::new();
    home.write(SETTINGS, "{}\r\n");
    assert!(!install(&home, &["--statusline"]).exits(0).stdout.contains("crontab"));
    let hook = settings(&home)["hooks"]["Stop"][0]["hooks"][0].clone();
    assert_eq!(hook["args"], json!(["hook"]));
    let mut command = home.command(hook["command"].as_str().unwrap());
    command.arg("hook");
    home.finish(command, session_with(&home, "s", &["reviewer"])).exits(0);
    assert_eq!(columns(&home.ledger(), "subagent_type project"), ["reviewer ~/shop"]);
    assert!(check(&home, "hook").starts_with("ok") && check(&home, "status line").starts_with("ok"));
    home.ok(&["uninstall"]);
    assert_eq!(home.read(SETTINGS), "{}\r\n");
}

#[test]
fn a_client_that_knows_no_args_gets_a_line_for_either_shell() {
    let home = Home::new();
    let mut main = home.session("s", HOUR);
    main.prompt("More.")["version"] = "2.1.120".into();
    home.save(&main);
    install(&home, &[]).exits(0);
    let hook = settings(&home)["hooks"]["Stop"][0]["hooks"][0].clone();
    assert!(
        hook["args"].is_null() && hook["command"].as_str().unwrap().ends_with("agentctl.exe hook"),
        "{hook}"
    );
}

#[test]
fn the_daily_job_is_a_task() {
    let home = Home::new();
    home.ok(&["install", "--no-start", "--at", "07:05"]);
    let task = home.read("AppData/Local/agentctl/agentctl-daily.xml");
    assert_mentions(&task, &["T07:05:00", r"\bin\agentctl.exe", "<Arguments>daily --claude-dir "]);
    home.ok(&["uninstall", "--no-start"]);
    assert!(!home.path("AppData/Local/agentctl").exists());
}

#[test]
fn the_hooks_pipes_close_while_a_child_that_it_started_goes_on() {
    let home = Home::new();
    home.ok(&["sync"]);
    let event = session_with(&home, "s", &["reviewer"]).replace("\"Stop\"", "\"SessionEnd\"");
    // The child waits for this lock, and so cannot end before the hook's output has been read to its end.
    let lock = fs::File::open(home.path(".claude/agentctl/lock")).unwrap();
    lock.lock().unwrap();
    let mut hook = home.command(BINARY);
    hook.arg("hook").env("CLAUDE_PLUGIN_ROOT", home.path("plugin"));
    std::thread::scope(|scope| {
        let (sender, closed) = mpsc::channel();
        let home = &home;
        scope.spawn(move || sender.send(home.finish(hook, event).status));
        let status = closed.recv_timeout(Duration::from_secs(60));
        drop(lock);
        assert_eq!(status, Ok(0));
    });
    for _ in 0..600 {
        if fs::read(home.ledger_path()).is_ok_and(|bytes| bytes.ends_with(b"\n")) {
            break;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(columns(&home.ledger(), "subagent_type"), ["reviewer"]);
}

#[test]
fn a_printed_command_runs_in_cmd() {
    let home = Home::new();
    let doctor: Value =
        serde_json::from_str(&home.run(&["doctor", "--json", "--claude-dir", "R&D work"]).stdout).unwrap();
    let arguments = doctor["checks"][0]["fix"].as_str().unwrap().strip_prefix("agentctl ").unwrap();
    let mut cmd = home.command("cmd");
    cmd.raw_arg(format!(r#"/d /s /c ""{BINARY}" {arguments} --scheduler none""#));
    home.finish(cmd, "").exits(0);
    assert_mentions(&home.read("R&D work/settings.json"), &["SessionEnd"]);
}

#[test]
fn a_folder_has_one_spelling_and_its_transcript_is_read_once() {
    let (home, project) = (Home::new(), tempfile::tempdir().unwrap());
    let usual = dunce::canonicalize(project.path()).unwrap().display().to_string();
    let odd = |path: &str| path[..1].to_lowercase() + &path[1..].replace('\\', "/");
    for (id, cwd) in [("a", usual.clone()), ("b", odd(&usual)), ("c", format!(r"\\?\{usual}"))] {
        let mut main = crate::support::compose::Script::new(id, &cwd, home.now - HOUR);
        home.delegate(&mut main, "reviewer");
        let transcript = odd(home.save(&main).to_str().unwrap());
        home.feed(&["hook"], hook_event(transcript.as_ref(), "Stop")).exits(0);
    }
    assert_eq!(columns(&home.ledger(), "project"), [&*usual; 3]);
    assert_eq!(home.json(&["sync"])["files_read"], 0);
}

#[test]
fn a_path_with_backslashes_makes_an_agent_needed() {
    let home = crate::switches::lived_in();
    home.write(".claude/CLAUDE.md", r"Read %USERPROFILE%\.claude\agents\spare.md first.");
    let review = home.json(&["prune", "spare"]);
    assert_eq!(review["agents"][0]["verdict"], "needed");
}

#[test]
fn a_run_is_cut_off_once_its_process_is_gone() {
    let home = Home::new();
    let mut main = home.session("s", HOUR);
    let (call, mut own) = launch(&mut main, "digger", "a1234567890");
    let read = own.call("Read", json!({"file_path": "notes.md"}));
    own.result(&read, "Notes.");
    home.save_agent(&own, "a1234567890", "digger", Some(&call));
    home.save(&main);
    let runs_with = |pid: u32| -> Value {
        let entry = json!({"sessionId": "s", "pid": pid, "pidDomain": "win32"});
        let file = home.write(&format!(".claude/sessions/{pid}.json"), entry.to_string());
        let runs = home.json(&["rescue"])["runs"].clone();
        fs::remove_file(file).unwrap();
        runs
    };
    assert_eq!(runs_with(std::process::id()), json!([]));
    let runs = runs_with(4_000_001);
    assert_mentions(
        runs[0]["command"].as_str().unwrap(),
        &["cd -LiteralPath '", "; claude --resume s 'Agent "],
    );
}
