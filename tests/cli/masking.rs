//! A `redact` pattern hides text, and costs no history.

use serde_json::{Value, json};

use crate::common::{CONFIG, DATABASE, assert_mentions, forget_transcripts};
use crate::names::files_with;
use crate::support::Home;
use crate::support::clock::HOUR;

fn with_one_run() -> Home {
    let home = Home::new();
    let mut main = home.session("0a1b2c3d-1234-4567-8901-234567890123", HOUR);
    main.attach(json!({"type": "date"}));
    home.delegate(&mut main, "helper");
    let failed = main.call("Bash", json!({"command": "false"}));
    main.error(&failed, "Exit code 1");
    main.say("Done.");
    home.save(&main);
    home
}

fn figures(home: &Home) -> Vec<Value> {
    let (bill, sessions) = (home.json(&["cost", "all"]), home.json(&["sessions", "all"]));
    let (run, session) = (&home.synced()[0], &sessions["sessions"][0]);
    let mut all = vec![bill["total_usd"].clone(), bill["models"].clone(), bill["days"].clone()];
    all.extend(["session_id", "started_at", "cost_usd", "tool_call_count"].map(|key| session[key].clone()));
    all.extend(["ts", "session_id", "tool_use_id", "model", "cost_usd"].map(|key| run[key].clone()));
    assert!(!all.contains(&Value::Null), "{all:?}");
    all
}

#[test]
fn no_pattern_changes_a_model_a_time_an_id_or_a_count() {
    for pattern in [r"[A-Za-z]+-\d+", r"\d{4}", r"\d", "sonnet"] {
        for has_transcripts in [true, false] {
            let home = with_one_run();
            let want = figures(&home);
            if !has_transcripts {
                forget_transcripts(&home);
            }
            home.write(CONFIG, format!("redact = ['{pattern}']"));
            assert_eq!(figures(&home), want, "with {pattern}");
            assert_mentions(&home.ok(&["cost", "all", "--by", "model"]), &["sonnet-4-5"]);
            assert_mentions(&home.ok(&["cost", "all", "--by", "day"]), &["2026-06-15"]);
            home.write(CONFIG, "");
            assert_eq!(figures(&home), want, "after {pattern}");
        }
    }
}

#[test]
fn a_pattern_that_is_taken_out_gives_back_what_the_transcripts_hold() {
    for only_the_hook_saw_it in [false, true] {
        let home = with_one_run();
        home.write(CONFIG, "redact = ['help', 'Look']");
        if only_the_hook_saw_it {
            home.hook(&home.path(".claude/projects/shop/0a1b2c3d-1234-4567-8901-234567890123.jsonl"), "Stop");
        } else {
            home.ok(&["sync"]);
        }
        assert_eq!(home.ledger()[0]["subagent_type"], "[REDACTED]er");
        home.write(CONFIG, "");
        let run = &home.synced()[0];
        assert_eq!((&run["subagent_type"], &run["description"]), (&json!("helper"), &json!("Look into it")));
    }
}

#[test]
fn a_hooks_url_is_masked_after_its_host_also_where_it_is_stored_already() {
    let home = Home::new();
    let mut main = home.session("s", HOUR);
    main.hook("hook_success", "Notification", "curl https://chat.example/bot1:hunter2/send", 900);
    main.say("Done.");
    home.save(&main);
    let hooks = || home.json(&["context", "all"])["hooks"][0]["command"].clone();
    assert_eq!(hooks(), "curl https://chat.example/[REDACTED]");

    forget_transcripts(&home);
    let as_the_last_release_left_it = "UPDATE hook_runs SET command = 'curl https://chat.example/hunter2';
                                       UPDATE settings SET value = 3 WHERE key = 'masked_with'";
    rusqlite::Connection::open(home.path(DATABASE))
        .unwrap()
        .execute_batch(as_the_last_release_left_it)
        .unwrap();
    assert_eq!(hooks(), "curl https://chat.example/[REDACTED]");
    assert_eq!(files_with(&home, "hunter2"), [""; 0]);
}
