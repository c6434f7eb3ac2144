//! Usage limits, and what used them up.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::Home;
use crate::support::clock::{self, HOUR, MINUTE};

const AGENT: &str = "a0123456789abcdef";

/// Two sessions meet one limit three hours ago. It resets in an hour, so its window began four hours ago.
fn locked_out() -> Home {
    let home = Home::new();
    let mut early = home.session("early", 5 * HOUR);
    early.usage = [1_000_000, 0, 0, 0];
    early.say("Before the window.");
    early.now += 90 * MINUTE;
    early.say("In the window.");
    early.now = home.now - 3 * HOUR + MINUTE;
    early.usage_limit(home.now + HOUR);
    home.save(&early);

    let mut main = home.session("busy", 3 * HOUR + 10 * MINUTE);
    main.usage = [0; 4];
    let (call, mut own) = launch(&mut main, "digger", AGENT);
    own.usage = [2_000_000, 10, 0, 0];
    let read = own.call("Read", json!({"file_path": "notes.md"}));
    own.result(&read, "Notes.");
    own.now = home.now - 3 * HOUR - 10;
    own.usage_limit(home.now + HOUR);
    main.now = own.now;
    main.notify(&call, AGENT, "failed");
    main.usage_limit(home.now + HOUR);
    home.save_agent(&own, AGENT, "digger", Some(&call));
    home.save(&main);
    home
}

#[test]
fn one_stop_is_one_entry_that_outlives_the_transcripts() {
    let home = locked_out();
    let limits = home.json(&["cost"])["limits"].clone();
    assert_eq!(
        columns(
            limits.as_array().unwrap(),
            "at resets_at kind total_usd subagents_usd session_id runs_cut_off"
        ),
        ["2026-06-15T09:00:00.000Z 2026-06-15T13:00:00.000Z five-hour 9.00015 6.00015 busy 1"]
    );
    insta::assert_snapshot!(home.run(&["cost", "--by", "limit"]));
    forget_transcripts(&home);
    assert_eq!(home.json(&["cost"])["limits"], limits);
    // A window that starts between two refusals of one stop has no stop of its own.
    assert_eq!(home.json(&["cost", "3h", "--now", "2026-06-15T12:00:30Z"])["limits"], json!([]));
}

#[test]
fn every_screen_calls_it_a_limit() {
    let home = locked_out();
    assert_eq!(home.json(&["status"])["last_7_days"]["limits_hit"], 1);
    assert_mentions(
        &home.ok(&["status"]),
        &["The five-hour limit stopped you once.", "agentctl cost 7d --by limit"],
    );
    assert_mentions(&home.ok(&["sessions"]), &["  limit  ", "usage limit"]);
    assert_mentions(
        &home.ok(&["rescue"]),
        &["It met the five-hour limit", "The limit resets at 06-15 13:00."],
    );
    assert_eq!(home.json(&["rescue"])["runs"][0]["resets_at"], "2026-06-15T13:00:00.000Z");
    let report = home.ok(&["report", "early"]);
    assert_mentions(&report, &["stopped by the five-hour limit", "cost all --by limit"]);
    assert!(!report.contains("fewer agents"), "{report}");
    home.ok(&["daily"]);
    assert_mentions(&home.read(".claude/logs/agent-usage-latest.md"), &["(1 cut off).", "stopped you once"]);
    assert_mentions(
        &home.read(&format!("{DATA}/dashboard.html")),
        &["The five-hour limit was hit, 2026-06-15 09:00", "agentctl cost all --by limit"],
    );
}

#[test]
fn an_odd_quota_fails_no_command_and_gives_no_negative_window() {
    let far = (Home::new().now + 400 * clock::DAY) / 1000;
    for quota in [
        json!({}),
        json!(null),
        json!([1]),
        json!({"resetsAt": 5}),
        json!({"resetsAt": -1e300}),
        json!({"resetsAt": i64::MAX}),
        json!({"resetsAt": far, "rateLimitType": "lunar"}),
        json!({"resetsAt": "soon", "rateLimitType": 7}),
    ] {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        main.say("Working.");
        main.usage_limit(0);
        main.records.last_mut().unwrap()["quotaLimits"] = quota.clone();
        home.save(&main);
        let bill = home.json(&["cost"]);
        let [limit] = &bill["limits"].as_array().unwrap()[..] else { panic!("{quota}: {}", bill["limits"]) };
        assert!(limit["window_start"].as_str() < limit["at"].as_str(), "{limit}");
        assert!(
            limit["resets_at"] == Value::Null || limit["resets_at"].as_str() > limit["at"].as_str(),
            "{limit}"
        );
        assert_eq!(limit["total_usd"], bill["total_usd"]);
        home.ok(&["cost", "--by", "limit"]);
        home.ok(&["report", "s1"]);
    }
}

#[test]
fn the_bill_moved_because_of_more_sessions_and_another_model() {
    let home = Home::new();
    for (number, days_ago) in [14, 9, 3, 2, 1].into_iter().enumerate() {
        let mut main = home.session(&format!("s{number}"), days_ago * clock::DAY - HOUR);
        main.model = if days_ago < 7 { "claude-opus-4-1" } else { "claude-sonnet-4-5" }.into();
        main.usage = [1_000_000, 0, 0, 0];
        main.say("Done.");
        home.save(&main);
    }
    let mut oldest = home.session("oldest", 20 * clock::DAY);
    oldest.say("So that history covers the week before.");
    home.save(&oldest);
    assert_mentions(
        &home.ok(&["cost", "7d"]).replace('\n', " "),
        &[
            "In the period before, sessions cost $6.00. You ran 3 sessions, up from 2, and on average each cost 5 times as much. 100% was Opus, up from 0%.",
        ],
    );
}

#[test]
fn a_report_opens_with_a_large_context_and_advises_only_on_what_the_user_did() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * HOUR);
    main.usage = [0, 100, 0, 400_000];
    main.say("Read it all.");
    main.say("Cached anew, though no time has passed.");
    main.records.last_mut().unwrap()["message"]["diagnostics"] =
        json!({"cache_miss_reason": {"type": "messages_changed"}});
    main.usage = [0, 100, 250_000, 0];
    main.say("Smaller, since old results were cleared.");
    home.save(&main);
    let report = home.ok(&["report", "s1"]).replace('\n', " ");
    assert_mentions(
        &report,
        &["The context grew to 400k tokens", "rebuilt once, when earlier messages changed"],
    );
    assert_mentions(&report, &["was never compacted"]);
    let screens = report + &home.ok(&["cost", "--by", "part"]);
    assert!(!screens.contains("rewind") && !screens.contains("/compact"), "{screens}");
    let page = home.read(&format!("{DATA}/reports/s1/report.html"));
    assert!(page.find("Size of the context") < page.find("<h2>Findings"));
}

#[test]
fn a_report_tells_of_the_last_stop_where_only_words_say_what_it_was() {
    let home = Home::new();
    let mut main = home.session("s1", 30 * HOUR);
    for ago in [29 * HOUR, 2 * HOUR, HOUR] {
        main.say("Working.");
        main.now = home.now - ago;
        main.usage_limit(0);
    }
    home.save(&main);
    assert_mentions(&home.ok(&["report", "s1"]), &["stopped it at 2026-06-15 10:00."]);
}
