//! `rescue`, and how a dead Claude Code is told from a live one.

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, forget_transcripts, launch, wake};
use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;
use crate::support::{Home, hook_event};

const AGENT: &str = "a0123456789abcdef";

/// A session whose agent has made one call, and then met a server error or nothing at all.
fn scene(home: &Home, has_failed: bool) -> (Script, Script) {
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "scout", AGENT);
    let read = own.call("Read", json!({"file_path": "notes.md"}));
    own.result(&read, "Notes.");
    if has_failed {
        own.api_error();
        main.now = own.now + 10;
        main.notify(&call, AGENT, "failed");
    }
    home.save(&main);
    home.save_agent(&own, AGENT, "scout", Some(&call));
    (main, own)
}

fn listed(home: &Home) -> Vec<String> {
    columns(home.json(&["rescue"])["runs"].as_array().unwrap(), "agent cause")
}

fn in_status_line(home: &Home, main: &Script) -> Value {
    let ran = home.feed(&["statusline", "--json"], hook_event(&home.save(main), "Status"));
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["cut_off"].clone()
}

#[test]
fn a_stall_is_told_from_the_users_own_interruption_in_rescue_and_the_status_line() {
    for (is_in_background, is_a_stall) in [(false, true), (true, true), (false, false), (true, false)] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        let call = main.call_agent("scout", "Look");
        let mut own = main.subagent(AGENT);
        own.prompt("Look");
        let read = own.call("Read", json!({"file_path": "notes.md"}));
        own.result(&read, "Notes.");
        // An agent in the background has this mark also where its caller stopped it.
        own.prompt("[Request interrupted by user]")["interruptedBySystem"] =
            (is_a_stall || is_in_background).into();
        if is_in_background {
            main.launched(&call, AGENT);
        }
        main.now = own.now + 10;
        if is_in_background {
            main.notify(&call, AGENT, if is_a_stall { "failed" } else { "killed" });
        } else {
            main.error(&call, "[Request interrupted by user for tool use]");
        }
        home.save_agent(&own, AGENT, "scout", Some(&call));
        assert_eq!(in_status_line(&home, &main), u64::from(is_a_stall), "background: {is_in_background}");
        assert_eq!(listed(&home).len(), usize::from(is_a_stall), "background: {is_in_background}");
    }
}

#[test]
fn a_run_is_listed_until_it_is_resumed() {
    let home = Home::new();
    let (mut main, mut own) = scene(&home, true);
    assert_eq!(listed(&home), ["scout http-529"]);
    assert_mentions(&home.ok(&["rescue"]), &["\n  claude --resume s1 "]);
    home.write("shop/notes.md", "Only a folder that is there can be gone to.");
    assert_mentions(
        &home.ok(&["rescue"]),
        &[
            if cfg!(windows) { "\n  cd -LiteralPath '" } else { "\n  cd ~/shop && " },
            " claude --resume s1 'Agent a0123456789abcdef ",
        ],
    );
    assert_mentions(&home.run(&["report", "s1"]).stderr, &["agentctl rescue"]);
    assert_eq!(in_status_line(&home, &main), 1);

    wake(&mut main, AGENT);
    own.now = main.now + 10;
    own.prompt("Go on.");
    own.say("Done.");
    home.write(&format!(".claude/projects/shop/s1/subagents/agent-{AGENT}.jsonl"), own.text());
    assert_eq!(in_status_line(&home, &main), 0);
    assert!(listed(&home).is_empty());
    assert!(!home.run(&["report", "s1"]).stderr.contains("rescue"));
}

#[test]
fn an_old_or_expired_run_is_not_listed() {
    let mut home = Home::new();
    scene(&home, true);
    home.now += 8 * DAY;
    assert!(listed(&home).is_empty());
    assert_mentions(&home.ok(&["rescue", "30d"]), &[AGENT]);
    forget_transcripts(&home);
    assert_mentions(&home.ok(&["rescue", "30d"]), &["no run to rescue"]);
}

#[test]
fn a_resumed_session_counts_the_run_that_its_exit_cut_off() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let call = main.call_agent("scout", "Work");
    let mut own = main.subagent(AGENT);
    own.prompt("Work");
    own.call("Read", json!({"file_path": "notes.md"}));
    home.save_agent(&own, AGENT, "scout", Some(&call));
    assert_eq!(in_status_line(&home, &main), 0);
    main.now += 60_000;
    let result = main.result(&call, "Interrupted.");
    result["toolCallEnded"] = "end_unknown".into();
    result["message"]["content"][0]["is_error"] = true.into();
    assert_eq!(in_status_line(&home, &main), 1);
    assert_eq!(listed(&home), ["scout session-ended"]);
}

#[test]
fn the_demo_has_one() {
    assert_eq!(Home::new().json(&["--demo", "rescue"])["runs"].as_array().unwrap().len(), 1);
}

#[cfg(target_os = "linux")]
mod processes {
    use std::fs;

    use super::*;

    /// Above the highest pid that Linux gives.
    const DEAD: u32 = 5_000_000;

    /// The file of a client with session `s1`, which started when this test did.
    fn client(pid: u32) -> Value {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        let start = stat.rsplit_once(')').unwrap().1.split_whitespace().nth(19).unwrap();
        let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap();
        let domain = format!("linux:{}:{}", machine.trim(), namespace.display());
        json!({"pid": pid, "sessionId": "s1", "procStart": start, "pidDomain": domain})
    }

    fn with(mut file: Value, key: &str, value: &str) -> Value {
        file[key] = value.into();
        file
    }

    #[test]
    fn a_run_with_no_outcome_is_listed_only_when_its_client_is_surely_dead() {
        let live = std::process::id();
        let cases = [
            (vec![(DEAD, client(DEAD))], true),
            (vec![(live, with(client(live), "procStart", "1"))], true),
            (vec![(DEAD, client(DEAD)), (DEAD + 1, json!("damaged"))], true),
            (vec![(DEAD, client(DEAD)), (live, with(client(live), "sessionId", "s2"))], true),
            (vec![], false),
            (vec![(live, client(live))], false),
            (vec![(live, with(client(live), "procStart", "noon"))], false),
            (vec![(live, client(DEAD))], false),
            (vec![(DEAD, with(client(DEAD), "pidDomain", "linux:other:pid:[1]"))], false),
            (vec![(DEAD, client(DEAD)), (live, client(live))], false),
            (vec![(DEAD, client(DEAD)), (live, json!("damaged"))], false),
        ];
        for (files, is_dead) in cases {
            let home = Home::new();
            scene(&home, false);
            for (pid, file) in &files {
                home.write(&format!(".claude/sessions/{pid}.json"), file.to_string());
            }
            assert_eq!(listed(&home) == ["scout session-ended"], is_dead, "{files:?}");
            assert_eq!(home.ok(&["log"]).contains("running"), !is_dead, "{files:?}");
        }
    }

    #[test]
    fn an_open_session_gets_the_prompt_alone() {
        let (home, live) = (Home::new(), std::process::id());
        scene(&home, true);
        home.write(&format!(".claude/sessions/{live}.json"), client(live).to_string());
        let text = home.ok(&["rescue"]);
        assert_mentions(&text, &["still open", "\n  Agent a0123456789abcdef "]);
        assert!(!text.contains("--resume"));
    }
}

#[test]
fn a_run_whose_client_left_no_trace_is_listed_after_a_day() {
    let mut home = Home::new();
    scene(&home, false);
    assert_eq!(listed(&home), [""; 0]);
    home.now += 2 * DAY;
    assert_eq!(listed(&home), ["scout session-ended"]);
}
