//! What explains a bill: its parts, the period before, and requests that no call explains.

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, forget_transcripts};
use crate::support::Home;
use crate::support::clock::{DAY, HOUR, MINUTE, Millis};
use crate::support::compose::Script;

/// $1 a million tokens in, $5 out, $0.10 read and $1.25 written.
const MODEL: &str = "claude-haiku-4-5";

fn session(home: &Home, id: &str, ago: Millis) -> Script {
    let mut main = home.session(id, ago);
    main.model = MODEL.into();
    main
}

/// Starts with 100,000 tokens, reads 80,000 more, and writes it all again after a pause.
fn worked_example(home: &Home, id: &str, ago: Millis) -> Script {
    let mut main = session(home, id, ago);
    main.usage = [0, 20_000, 0, 100_000];
    let call = main.call("Read", json!({"file_path": "big.log"}));
    main.result(&call, "Lines.");
    main.usage = [0, 0, 100_000, 100_000];
    main.say("Read it.");
    main.now += 10 * MINUTE;
    main.prompt("And?");
    main.usage = [0, 0, 0, 200_000];
    main.say("That is all.");
    home.save(&main);
    main
}

fn parts(json: &Value) -> Vec<String> {
    let mut parts = columns(json["parts"].as_array().unwrap(), "name cost_usd");
    parts.retain(|part| !part.ends_with(" 0.0"));
    parts
}

#[test]
fn cost_and_report_give_the_same_parts_and_cost_outlives_the_transcript() {
    let home = Home::new();
    worked_example(&home, "s1", HOUR);
    let want = ["start-up 0.145", "replies 0.027", "tool-results 0.108", "output 0.1", "cache-rebuilds 0.23"];
    let report = home.json(&["report", "s1", "--out", "out"]);
    assert_eq!(parts(&report), want);
    assert_eq!(report["peak_context_tokens"], 200_000);
    assert_mentions(
        &home.read("out/report.html"),
        &["cache rebuilds: 1", "compactions: 0", "after a pause, for $0.23"],
    );
    forget_transcripts(&home);
    let cost = home.json(&["cost"]);
    assert_eq!(parts(&cost), want);
    assert_eq!(cost["total_usd"], 0.61);
    assert_eq!(cost["tools"], json!([{"name": "Read", "cost_usd": 0.108}]));
    assert_eq!(cost["rebuilds"], json!([{"cause": "expired", "count": 1, "cost_usd": 0.23}]));
}

#[test]
fn what_a_branch_inherited_is_not_its_start_up() {
    let home = Home::new();
    let mut copy = crate::common::branch(&worked_example(&home, "s1", 2 * DAY), "s2", DAY);
    copy.model = MODEL.into();
    copy.usage = [0, 0, 200_000, 0];
    copy.say("Once more.");
    home.save(&copy);
    let want = ["start-up 0.01", "replies 0.002", "tool-results 0.008"];
    assert_eq!(parts(&home.json(&["report", "s2", "--out", "out"])), want);
    assert_eq!(parts(&home.json(&["cost", "36h"])), want);
}

#[test]
fn it_opens_with_the_change_since_the_period_before() {
    let home = Home::new();
    worked_example(&home, "oldest", 20 * DAY);
    worked_example(&home, "before", 10 * DAY);
    worked_example(&home, "first", 2 * DAY);
    worked_example(&home, "second", DAY);
    let cost = home.json(&["cost", "7d"]);
    assert_eq!(cost["previous"]["total_usd"], 0.61);
    assert_eq!(cost["changes"], json!([{"name": "(main conversation)", "change_usd": 0.61}]));
    assert_eq!(columns(cost["days"].as_array().unwrap(), "total_usd"), ["0.61"; 2]);
    assert_eq!(home.json(&["cost", "14d"])["previous"], Value::Null);
    insta::assert_snapshot!(home.run(&["cost", "7d"]));
}

fn forget_sums(home: &Home) {
    let db = rusqlite::Connection::open(home.path(crate::common::DATABASE)).unwrap();
    assert!(db.execute("DELETE FROM charges", ()).unwrap() > 0);
}

#[test]
fn stored_sums_give_the_bill_that_the_requests_give() {
    let mut home = Home::new();
    let check = |home: &Home, window: &str, total: f64| {
        let from_sums = home.json(&["cost", window]);
        assert_eq!(from_sums["total_usd"], total, "{window}");
        forget_sums(home);
        assert_eq!(home.json(&["cost", window]), from_sums, "{window}");
    };
    let mut main = worked_example(&home, "s1", HOUR);
    check(&home, "all", 0.61);
    // This window begins between the session's second request and its third.
    home.now += 5 * MINUTE;
    check(&home, "1h", 0.25);
    check(&home, "all", 0.61);

    main.usage = [0, 0, 200_000, 0];
    main.say("One more thing.");
    home.save(&main);
    check(&home, "all", 0.63);

    home.write(".claude/agentctl/config.toml", format!("prices.{MODEL} = {{ output = 10 }}"));
    check(&home, "all", 0.73);

    let db = rusqlite::Connection::open(home.path(crate::common::DATABASE)).unwrap();
    db.execute("UPDATE charges SET packed = substr(packed, 1, 20)", ()).unwrap();
    check(&home, "all", 0.73);
}

#[test]
fn an_agent_file_that_no_call_explains_is_in_the_total() {
    let home = Home::new();
    let mut main = session(&home, "s1", HOUR);
    main.usage = [1_000_000, 0, 0, 0];
    main.say("Done.");
    let mut helper = main.subagent("aside_question-0123456789abcdef");
    helper.usage = [500_000, 0, 0, 0];
    helper.prompt("By the way?");
    helper.say("Yes.");
    home.save(&main);
    home.write(
        ".claude/projects/shop/s1/subagents/agent-aside_question-0123456789abcdef.jsonl",
        helper.text(),
    );
    assert_eq!(columns(&[home.json(&["cost"])], "total_usd main_usd unclaimed_usd"), ["1.5 1.0 0.5"]);
}
