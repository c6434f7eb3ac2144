//! The hook records one session and never disturbs Claude Code.

use std::fs::{self, File};

use serde_json::json;

use crate::common::*;
use crate::support::Home;
use crate::support::clock::HOUR;

const LOG: &str = ".claude/agentctl/hook.log";

#[track_caller]
fn quietly(home: &Home, args: &[&str], input: impl Into<Vec<u8>>) {
    assert_eq!(home.feed(args, input).to_string(), "--- exit 0");
}

#[test]
fn it_records_its_own_session_once() {
    let home = Home::new();
    let event = session_with(&home, "s1", &["mine"]);
    session_with(&home, "s2", &["other"]);
    quietly(&home, &["hook"], &*event);
    quietly(&home, &["hook"], event);
    assert_eq!(columns(&home.ledger(), "subagent_type output_tokens"), ["mine 200"]);
    assert!(!home.path(LOG).exists());
}

#[test]
fn it_finds_the_session_with_a_stale_or_partial_event() {
    for event in [
        json!({"session_id": "s1"}),
        json!({"session_id": "s1", "transcript_path": "~/moved/s1.jsonl"}),
        json!({"transcript_path": "~/.claude/projects/shop/s1.jsonl"}),
    ] {
        let home = Home::new();
        session_with(&home, "s1", &["mine"]);
        quietly(&home, &["hook"], event.to_string());
        assert_eq!(home.ledger().len(), 1, "{event}");
    }
}

#[test]
fn it_only_appends_and_leaves_corrections_to_a_sync() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, _) = launch(&mut main, "slow", "a1");
    let path = home.save(&main);
    home.hook(&path, "Stop");
    assert!(home.ledger().is_empty());
    home.hook(&path, "SessionEnd");
    assert_eq!(columns(&home.ledger(), "status"), ["unfinished"]);

    main.notify(&call, "a1", "completed");
    home.delegate(&mut main, "next");
    home.hook(&home.save(&main), "Stop");
    assert_eq!(columns(&home.ledger(), "status"), ["unfinished", "ok"]);
    assert_eq!(columns(&home.synced(), "status"), ["ok", "ok"]);
}

#[test]
fn bad_input_and_flags_go_to_its_log() {
    let home = Home::new();
    let event = session_with(&home, "s1", &["mine"]);
    for (args, input, fault) in [
        (&["hook"][..], Vec::new(), "no event"),
        (&["hook"], b"\xff\0[]".into(), "no event"),
        (&["hook"], b"{\"session_id\":".into(), "not valid JSON"),
        (&["hook"], b"{\"session_id\":7}".into(), "names no session"),
        (&["hook"], (" ".repeat(16 << 20) + &event).into(), "16 MiB"),
        (&["hook", "--wat"], event.clone().into(), "--wat"),
        (&["--now", "noon", "hook"], event.clone().into(), "noon"),
    ] {
        quietly(&home, args, input);
        assert_mentions(home.read(LOG).lines().last().unwrap(), &[fault]);
    }
    assert!(home.ledger().is_empty());
}

#[test]
fn a_bad_flag_does_not_move_its_log_out_of_the_chosen_folder() {
    let home = Home::new();
    quietly(&home, &["hook", "--data-dir", "~/data", "--wat"], "{}");
    assert_mentions(&home.read("data/hook.log"), &["--wat"]);
}

#[test]
fn a_bad_config_does_not_stop_the_recording() {
    let home = Home::new();
    home.write(CONFIG, "orign = 1");
    quietly(&home, &["hook"], session_with(&home, "s1", &["mine"]));
    assert_eq!(home.ledger().len(), 1);
    assert_mentions(&home.read(LOG), &["orign"]);
}

#[test]
fn an_unusable_data_folder_is_passed_over_in_silence() {
    let home = Home::new();
    home.write("file", "");
    quietly(&home, &["hook", "--data-dir", "~/file"], session_with(&home, "s1", &["mine"]));
}

#[test]
fn it_gives_up_on_a_held_lock_and_catches_up_later() {
    let home = Home::new();
    let event = session_with(&home, "s1", &["mine"]);
    let lock = File::create(home.path(DATA).join("lock")).unwrap();
    lock.lock().unwrap();
    quietly(&home, &["hook"], &*event);
    assert_mentions(&home.read(LOG), &["busy"]);
    assert!(home.ledger().is_empty());
    drop(lock);
    quietly(&home, &["hook"], event);
    assert_eq!(home.ledger().len(), 1);
}

#[test]
fn its_log_is_bounded_and_keeps_the_newest() {
    let home = Home::new();
    let path = home.write(LOG, "an earlier fault\n".repeat(10_000));
    quietly(&home, &["hook"], "{}");
    assert!(fs::metadata(path).unwrap().len() <= 64 << 10);
    let log = home.read(LOG);
    assert!(log.starts_with("an earlier fault\n") && log.ends_with("names no session\n"));
}
