//! Nothing is lost or doubled, and only real corruption sets a database aside.

use std::fs;
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
#[cfg(unix)]
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::common::*;
use crate::support::clock::{DAY, HOUR};
use crate::support::{BINARY, Home, Ran, json_lines};

const SET_ASIDE: &str = ".claude/agentctl/history.db.damaged-1";
const PAGE: usize = 4096;

/// Sessions of four runs each that nothing has read yet, their Stop events, and the ledger that they give.
fn unread(sessions: usize) -> (Home, Vec<String>, Vec<String>) {
    let home = Home::new();
    let events = (0..sessions).map(|at| session_with(&home, &format!("s{at}"), &["reviewer"; 4])).collect();
    assert_eq!(home.synced().len(), 4 * sessions);
    let ledger = sorted_ledger(&home);
    [DATABASE, LEDGER].iter().for_each(|file| fs::remove_file(home.path(file)).unwrap());
    (home, events, ledger)
}

/// History whose transcripts are gone, and its ledger.
fn stored(sessions: usize) -> (Home, Vec<String>) {
    let (home, _, ledger) = unread(sessions);
    home.ok(&["sync"]);
    forget_transcripts(&home);
    home.ok(&["sync"]);
    (home, ledger)
}

#[track_caller]
fn assert_whole(home: &Home, ledger: &[String]) {
    assert_eq!(home.json(&["summary"])["windows"][0]["total"], ledger.len());
    assert_eq!(sorted_ledger(home), ledger);
}

/// Starts a process and kills it after `delay`. One that has ended by then proves nothing, so it is started again and
/// killed sooner.
pub fn kill_while_running(mut start: impl FnMut() -> Child, mut delay: Duration) {
    for _ in 0..40 {
        let mut child = start();
        std::thread::sleep(delay);
        let was_running = child.try_wait().unwrap().is_none();
        child.kill().unwrap();
        if !child.wait().unwrap().success() {
            assert!(was_running, "it failed of itself");
            return;
        }
        delay = delay * 2 / 3;
    }
    panic!("it always ended before the kill");
}

pub fn start(home: &Home, command: &str, input: &str) -> Child {
    let mut program = home.command(BINARY);
    let mut child = program.arg(command).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child
}

/// Runs a command that can write no file past a size in KiB. It names bash, since `sh` counts in blocks of one
/// size on Linux and of another on macOS.
#[cfg(unix)]
fn with_room_for(home: &Home, kib: u64, command: &str, input: &str) -> Ran {
    let mut shell = home.command("bash");
    shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {kib}; exec \"$0\" {command}"), BINARY]);
    home.finish(shell, input)
}

/// Runs a command on a data folder that it cannot write. Root could, so it becomes somebody else.
#[cfg(unix)]
fn read_only(home: &Home, args: &[&str], input: &str) -> Ran {
    let set =
        |path: &std::path::Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    let set_all = |folder, file| {
        fs::read_dir(home.path(DATA)).unwrap().flatten().for_each(|entry| set(&entry.path(), file));
        set(&home.path(DATA), folder);
    };
    let mut command = home.command(BINARY);
    if fs::metadata(&home.root).unwrap().uid() == 0 {
        // The build folder may be closed to others. Another process copies, so no thread holds it open.
        assert!(home.command("cp").args([BINARY, "agentctl"]).status().unwrap().success());
        set(&home.root, 0o755);
        command = home.command(home.path("agentctl"));
        command.uid(65534).gid(65534);
    }
    command.args(args);
    set_all(0o555, 0o444);
    let ran = home.finish(command, input);
    set_all(0o700, 0o600);
    ran
}

#[test]
fn many_hooks_and_syncs_at_once_write_each_run_once() {
    let (home, events, ledger) = unread(6);
    let three =
        |event: &String| [start(&home, "hook", event), start(&home, "sync", ""), start(&home, "hook", event)];
    let children: Vec<Child> = events.iter().flat_map(three).collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert_eq!(sorted_ledger(&home), ledger);
    assert!(!home.path(SET_ASIDE).exists());
}

#[test]
fn a_kill_at_any_moment_costs_only_time() {
    let (home, events, ledger) = unread(3);
    let began = Instant::now();
    home.ok(&["sync"]);
    let whole_run = began.elapsed();
    for step in 0..24 {
        let (command, input) = if step % 2 == 0 { ("hook", &*events[0]) } else { ("sync", "") };
        let start_anew = || {
            [DATABASE, LEDGER].iter().for_each(|file| drop(fs::remove_file(home.path(file))));
            start(&home, command, input)
        };
        kill_while_running(start_anew, whole_run * step / 24);
        assert_whole(&home, &ledger);
    }
    assert!(!home.path(SET_ASIDE).exists());
}

#[cfg(unix)]
#[test]
fn a_full_disk_is_an_error_and_loses_nothing() {
    for kib in [0, 4, 50, 100] {
        let (home, events, ledger) = unread(12);
        home.feed(&["hook"], &*events[0]).exits(0);
        assert_eq!(with_room_for(&home, kib, "hook", &events[1]).to_string(), "--- exit 0");
        assert_mentions(&with_room_for(&home, kib, "sync", "").exits(2).stderr, &["free space"]);
        assert_whole(&home, &ledger);
        assert!(!home.path(SET_ASIDE).exists());
    }
}

#[cfg(unix)]
#[test]
fn a_failed_rewrite_leaves_the_ledger_and_no_copy_of_it() {
    let (home, ledger) = stored(1);
    let damaged = home.read(LEDGER) + &"junk".repeat(100_000) + "\n";
    home.write(LEDGER, &damaged);
    with_room_for(&home, 128, "sync", "").exits(2);
    assert!(home.read(LEDGER) == damaged);
    assert!(!home.path(&format!("{LEDGER}.damaged-1")).exists());
    assert_whole(&home, &ledger);
}

#[cfg(unix)]
#[test]
fn a_read_only_folder_answers_from_what_is_stored() {
    let (home, ledger) = stored(1);
    let event = session_with(&home, "new", &["latecomer"]);
    assert_eq!(read_only(&home, &["hook"], &event).to_string(), "--- exit 0");
    assert_mentions(&read_only(&home, &["sync"], "").exits(2).stderr, &["read-only"]);
    let whole = fs::read(home.path(DATABASE)).unwrap();
    let mut damaged = whole.clone();
    damaged[3 * PAGE..whole.len() - 2 * PAGE].fill(0xaa);
    for database in [whole, damaged] {
        home.write(DATABASE, database);
        assert_mentions(
            &read_only(&home, &["summary"], "").exits(0).to_string(),
            &["invocations: 4", "read-only"],
        );
    }
    assert_eq!(sorted_ledger(&home), ledger);
}

#[test]
fn a_lost_torn_or_damaged_ledger_is_rewritten() {
    let (home, ledger) = stored(1);
    let text = home.read(LEDGER);
    fs::remove_file(home.ledger_path()).unwrap();
    assert_whole(&home, &ledger);
    let holed = format!("{}{}{}", &text[..900], "\0".repeat(900), &text[1800..]);
    for damaged in [&text[..text.len() - 40], &holed, "", text.trim_end(), &text.repeat(2)] {
        home.write(LEDGER, damaged);
        assert_whole(&home, &ledger);
    }
    assert_eq!(home.read(&format!("{LEDGER}.damaged-2")), holed);
    assert!(!home.path(SET_ASIDE).exists());
}

#[test]
fn the_hook_appends_whole_lines_to_a_torn_ledger() {
    let (home, _) = stored(1);
    let text = home.read(LEDGER);
    let torn = &text[..text.len() - 40];
    home.write(LEDGER, torn);
    home.feed(&["hook"], session_with(&home, "new", &["latecomer"])).exits(0);
    assert_eq!(json_lines(home.read(LEDGER).strip_prefix(&format!("{torn}\n")).unwrap()).len(), 2);
    assert_eq!(home.synced().len(), 5);
}

#[test]
fn a_lost_or_ruined_database_is_restored_from_the_ledger() {
    let (home, ledger) = stored(2);
    let whole = fs::read(home.path(DATABASE)).unwrap();
    fs::remove_file(home.path(DATABASE)).unwrap();
    assert_mentions(&home.run(&["sync"]).exits(0).stderr, &["8 invocations", "restored"]);
    for ruined in [&b"not a database, but long enough to be looked at"[..], &whole[..whole.len() / 2]] {
        home.write(DATABASE, ruined);
        assert_mentions(&home.run(&["summary"]).exits(0).stderr, &["set aside", "restored"]);
        assert_whole(&home, &ledger);
        assert!(fs::read(home.path(SET_ASIDE)).unwrap() == ruined);
        fs::remove_file(home.path(SET_ASIDE)).unwrap();
    }
}

#[test]
fn damage_to_any_page_of_the_database_loses_nothing() {
    let (home, ledger) = stored(2);
    let (whole, text) = (fs::read(home.path(DATABASE)).unwrap(), home.read(LEDGER));
    for page in 0..whole.len() / PAGE {
        let mut damaged = whole.clone();
        damaged[page * PAGE..][..PAGE].fill(0);
        home.write(DATABASE, damaged);
        home.write(LEDGER, &text);
        assert_whole(&home, &ledger);
    }
    assert!(home.path(SET_ASIDE).exists());
}

#[test]
fn a_damaged_index_does_not_double_a_line() {
    let (home, ledger) = stored(1);
    let (mut bytes, call) =
        (fs::read(home.path(DATABASE)).unwrap(), columns(&home.ledger(), "tool_use_id").remove(0));
    let database = rusqlite::Connection::open(home.path(DATABASE)).unwrap();
    let sql = "SELECT rootpage - 1 FROM sqlite_schema WHERE name = 'sqlite_autoindex_invocations_1'";
    let page: usize = database.query_row(sql, (), |row| row.get(0)).unwrap();
    drop(database);
    let index = &mut bytes[page * PAGE..][..PAGE];
    index[memchr::memmem::rfind(index, call.as_bytes()).unwrap() + call.len() - 1] = b'~';
    home.write(DATABASE, bytes);
    home.write(LEDGER, home.read(LEDGER).trim_end());
    assert_whole(&home, &ledger);
    assert!(home.path(SET_ASIDE).exists());
}

#[test]
fn a_log_that_meets_damage_halfway_prints_each_run_once() {
    let (home, ledger) = stored(1);
    let database = rusqlite::Connection::open(home.path(DATABASE)).unwrap();
    database
        .execute("UPDATE invocations SET line = '{' WHERE ts = (SELECT max(ts) FROM invocations)", ())
        .unwrap();
    drop(database);
    assert_eq!(home.ok(&["log", "--json"]).lines().count(), ledger.len());
}

#[test]
fn an_impossible_number_in_the_database_is_damage() {
    let (home, ledger) = stored(1);
    let database = rusqlite::Connection::open(home.path(DATABASE)).unwrap();
    database.execute("UPDATE invocations SET tokens = -1", ()).unwrap();
    drop(database);
    assert_whole(&home, &ledger);
}

#[test]
fn a_restored_run_keeps_what_its_remaining_files_no_longer_say() {
    for gone in ["s0", "s0.jsonl"] {
        let (home, _, ledger) = unread(1);
        home.ok(&["sync"]);
        fs::rename(home.path(PROJECTS).join("shop").join(gone), home.path("gone")).unwrap();
        fs::remove_file(home.path(DATABASE)).unwrap();
        assert_whole(&home, &ledger);
    }
}

#[test]
fn a_database_from_a_backup_does_not_undo_the_ledger() {
    let mut home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, _) = launch(&mut main, "slow", "a1");
    home.hook(&home.save(&main), "Stop");
    let backup = fs::read(home.path(DATABASE)).unwrap();
    main.notify(&call, "a1", "completed");
    home.delegate(&mut main, "later");
    home.hook(&home.save(&main), "Stop");
    let ledger = sorted_ledger(&home);
    forget_transcripts(&home);
    home.write(DATABASE, backup);
    home.now += 2 * DAY;
    assert_whole(&home, &ledger);
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let (home, ledger) = stored(1);
    rusqlite::Connection::open(home.path(DATABASE)).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(home.path(DATABASE)).unwrap();
    home.feed(&["hook"], session_with(&home, "new", &["latecomer"])).exits(0);
    assert_mentions(&home.run(&["summary"]).exits(2).stderr, &["history.db", "newer"]);
    assert!(fs::read(home.path(DATABASE)).unwrap() == before && !home.path(SET_ASIDE).exists());
    assert_eq!(sorted_ledger(&home), ledger);
}

#[test]
fn a_database_that_another_program_holds_is_not_set_aside() {
    let (home, _) = stored(1);
    let other = rusqlite::Connection::open(home.path(DATABASE)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.feed(&["hook"], session_with(&home, "new", &["latecomer"])).exits(0);
    assert_mentions(&home.read(".claude/agentctl/hook.log"), &["locked"]);
    drop(other);
    assert_eq!(home.synced().len(), 5);
    assert!(!home.path(SET_ASIDE).exists());
}

#[cfg(unix)]
#[test]
fn nothing_is_pruned_by_history_that_cannot_be_updated() {
    let home = crate::agents::idle_home(&["busy"]);
    home.ok(&["sync"]);
    crate::agents::call(&home, "shop", "busy", 0);
    assert_mentions(&read_only(&home, &["prune", "--apply", "--yes"], "").exits(2).stderr, &["read-only"]);
    assert!(home.path(".claude/agents/busy.md").exists());
}
