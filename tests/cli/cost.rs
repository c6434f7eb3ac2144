//! `cost`: totals, alternatives, outliers and advice.

use std::fs::File;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::common::{assert_mentions, branch, columns, forget_transcripts, launch, wake};
use crate::support::Home;
use crate::support::clock::{DAY, HOUR, Millis};
use crate::support::compose::Script;

const OPUS: &str = "claude-opus-5-6";
const SONNET: &str = "claude-sonnet-5-6";
const HAIKU: &str = "claude-haiku-5-5";

/// A session whose own requests are free, so that a test counts only what it means to.
fn session(home: &Home, id: &str, ago: Millis) -> Script {
    let mut main = home.session(id, ago);
    main.model = OPUS.into();
    main.usage = [0; 4];
    main
}

/// One request of 50,000 input tokens for each step: $0.20 on Opus.
pub fn run(home: &Home, main: &mut Script, agent: &str, model: &str, steps: usize) -> (String, Script) {
    let id = format!("a{}", main.fresh_id());
    let (call, mut own) = launch(main, agent, &id);
    own.model = model.into();
    own.usage = [50_000, 0, 0, 0];
    for _ in 0..steps {
        own.say("Done.");
    }
    main.now = own.now + 10;
    main.notify(&call, &id, "completed");
    home.save_agent(&own, &id, agent, Some(&call));
    (id, own)
}

fn with_runs(home: &Home, runs: &[(&str, &str, usize)]) {
    let mut main = session(home, "s1", HOUR);
    for (agent, model, steps) in runs {
        run(home, &mut main, agent, model, *steps);
    }
    home.save(&main);
}

fn declare(home: &Home, name: &str, model: &str) {
    let text = format!("---\nname: {name}\ndescription: Works.\nmodel: {model}\n---\nBody.\n");
    let path = home.write(&format!(".claude/agents/{name}.md"), text);
    File::options().write(true).open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

fn rows(cost: &Value, list: &str, keys: &str) -> Vec<String> {
    columns(cost[list].as_array().unwrap(), keys)
}

fn totals(home: &Home, window: &str) -> String {
    columns(&[home.json(&["cost", window])], "total_usd subagents_usd is_lower_bound").remove(0)
}

#[test]
fn the_total_has_the_sessions_own_requests_and_outlives_them() {
    let home = Home::new();
    let mut main = session(&home, "s1", 10 * DAY);
    main.usage = [250_000, 0, 0, 0];
    main.say("Long ago.");
    main.now += 9 * DAY;
    main.say("Lately.");
    main.usage = [0; 4];
    run(&home, &mut main, "scout", OPUS, 2);
    home.save(&main);
    assert_eq!(totals(&home, "30d"), "2.4 0.4 false");
    assert_eq!(home.json(&["sessions"])["total_usd"], 2.4);
    forget_transcripts(&home);
    assert_eq!(totals(&home, "7d"), "1.4 0.4 false");
    home.ok(&["dashboard", "--out", "page.html"]);
    assert_mentions(&home.read("page.html"), &["<b>$2.40</b>", "<b>$1.40</b>", "<b>$0.40</b>"]);
}

#[test]
fn what_a_branch_repeats_counts_once() {
    let home = Home::new();
    let mut main = session(&home, "s1", HOUR);
    run(&home, &mut main, "scout", OPUS, 1);
    main.usage = [250_000, 0, 0, 0];
    main.say("Shared.");
    let mut copy = branch(&main, "s2", 1000);
    copy.model = OPUS.into();
    copy.usage = main.usage;
    copy.say("Its own.");
    home.save(&main);
    home.save(&copy);
    assert_eq!(totals(&home, "all"), "2.2 0.2 false");
}

#[test]
fn a_teammate_in_a_pane_counts_once() {
    let home = Home::new();
    let mut main = session(&home, "s1", HOUR);
    let call = main.call("Agent", json!({"subagent_type": "critic", "name": "ann", "prompt": "Go"}));
    main.result(&call, "Spawned.")["toolUseResult"] =
        json!({"status": "teammate_spawned", "name": "ann", "team_name": "crew", "is_splitpane": true});
    let mut own = session(&home, "pane", HOUR - 1000);
    own.usage = [250_000, 0, 0, 0];
    own.say("Done.");
    for record in &mut own.records {
        record["teamName"] = "crew".into();
        record["agentName"] = "ann".into();
    }
    home.save(&own);
    assert_eq!(totals(&home, "all"), "1.0 0.0 false");
    home.save(&main);
    assert_eq!(totals(&home, "all"), "1.0 1.0 false");
}

#[test]
fn a_lower_bound_says_what_it_leaves_out() {
    let home = Home::new();
    with_runs(&home, &[("scout", OPUS, 1), ("scout", "mystery-1", 1)]);
    assert_eq!(totals(&home, "all"), "0.2 0.2 true");
    assert_eq!(rows(&home.json(&["cost"]), "agents", "runs cost_per_run_usd"), ["2 0.2"]);
    assert_mentions(&home.ok(&["cost"]), &["$0.20+", "no price for mystery-1"]);

    let other = Home::new();
    other.ok(&["import", &home.ledger_path().to_string_lossy()]);
    assert_mentions(&other.ok(&["cost"]), &["$0.20+", "for 1 session only the subagents' cost"]);
}

#[test]
fn alternatives_price_each_request_and_each_run_of_a_resumed_agent() {
    let home = Home::new();
    let mut main = session(&home, "s1", HOUR);
    let (id, mut own) = run(&home, &mut main, "scout", OPUS, 4);
    let call = wake(&mut main, &id);
    own.now = main.now;
    own.prompt("Once more");
    own.usage = [200_000, 0, 0, 0];
    own.say("Again.");
    main.now = own.now + 10;
    main.notify(&call, &id, "completed");
    home.write(&format!(".claude/projects/shop/s1/subagents/agent-{id}.jsonl"), own.text());
    home.save(&main);
    let cost = home.json(&["cost"]);
    assert_eq!(rows(&cost, "agents", "runs cost_usd input_usd output_usd"), ["2 1.6 1.6 0.0"]);
    // Only the last request is long enough for Haiku's higher price.
    let want = [format!("{SONNET} 0.8"), format!("{HAIKU} 0.12")];
    assert_eq!(rows(&cost["agents"][0], "alternatives", "model cost_usd"), want);
}

#[test]
fn advice_names_the_line_and_the_saving() {
    let home = Home::new();
    home.define("heir");
    home.define("trifle");
    declare(&home, "thrifty", "haiku");
    declare(&home, "chosen", "opus");
    let names = ["heir", "thrifty", "chosen", "Explore", "general-purpose", "fork"];
    let mut runs: Vec<_> = names.into_iter().zip(5..).map(|(name, steps)| (name, OPUS, steps)).collect();
    runs.extend([("trifle", OPUS, 1), ("trifle", SONNET, 1), ("Explore", OPUS, 40)]);
    runs.extend([("Explore", OPUS, 2); 2]);
    with_runs(&home, &runs);
    let cost = home.json(&["cost"]);
    let want = [
        "Explore inherits-model null 5.2",
        "thrifty model-differs 4 1.17",
        "general-purpose inherits-model null 0.9",
        "heir inherits-model 2 0.5",
    ];
    assert_eq!(rows(&cost, "advice", "agent kind line saving_usd"), want);
    assert_eq!(rows(&cost, "outliers", "agent session_id cost_usd median_usd"), ["Explore s1 8.0 1.0"]);
    insta::assert_snapshot!(home.run(&["cost", "--by", "agent"]));
    assert_mentions(&home.ok(&["show", "Explore"]), &["would save $5.20", "~/.claude/agents/Explore.md"]);
    assert_eq!(home.json(&["show", "heir"])["advice"][0], cost["advice"][3]);
}

#[test]
fn advice_ends_once_it_has_been_taken() {
    let home = Home::new();
    declare(&home, "scout", "sonnet");
    let mut runs = vec![("scout", OPUS, 9), ("scout", SONNET, 1), ("scout", SONNET, 1)];
    with_runs(&home, &runs);
    assert_eq!(rows(&home.json(&["cost"]), "advice", "kind"), ["model-differs"]);
    runs.push(("scout", SONNET, 1));
    with_runs(&home, &runs);
    assert_eq!(rows(&home.json(&["cost"]), "advice", "kind"), [""; 0]);
}

#[test]
fn tables_by_model_and_project_hold_whole_sessions() {
    let home = Home::new();
    let mut main = session(&home, "s1", HOUR);
    run(&home, &mut main, "scout", SONNET, 1);
    main.usage = [250_000, 0, 0, 0];
    main.say("Done.");
    home.save(&main);
    let cost = home.json(&["cost"]);
    let keys = "name total_usd subagents_usd runs";
    assert_eq!(rows(&cost, "models", keys), [format!("{OPUS} 1.0 0.0 0"), format!("{SONNET} 0.1 0.1 1")]);
    assert_eq!(rows(&cost, "projects", keys), ["~/shop 1.1 0.1 1"]);
    assert_mentions(&home.ok(&["cost", "--by", "project"]), &["~/shop", "100%", "$0.10"]);
}

#[test]
fn lists_sort_by_cost_with_the_most_expensive_last() {
    let home = Home::new();
    for (number, steps) in [2, 9, 1, 4, 3, 1, 1].into_iter().enumerate() {
        let mut main = session(&home, &format!("s{number}"), DAY - number as Millis * HOUR);
        run(&home, &mut main, "scout", OPUS, steps);
        home.save(&main);
    }
    let log = crate::support::json_lines(&home.ok(&["log", "--sort", "cost", "-n", "2", "--json"]));
    assert_eq!(columns(&log, "session_id"), ["s3", "s1"]);
    assert_eq!(
        rows(&home.json(&["sessions", "--sort", "cost", "-n", "2"]), "sessions", "session_id"),
        ["s3", "s1"]
    );
    let text = home.ok(&["sessions", "--sort", "cost", "-n", "2"]);
    assert_mentions(&text, &["the most expensive 2 shown", "Total of 7 sessions: $4.20"]);
}

#[test]
fn advice_says_when_the_call_chose_the_model_and_covers_a_plugins_agent() {
    let home = Home::new();
    home.define("mine");
    home.plugins(&["kit"]);
    crate::agents::agent_at(&home, "plugins/kit/agents/part.md", "part", "");
    let mut main = session(&home, "s1", HOUR);
    run(&home, &mut main, "mine", OPUS, 10);
    for record in main.records.iter_mut().filter(|record| record["type"] == "assistant") {
        record["message"]["content"][0]["input"]["model"] = "opus".into();
    }
    run(&home, &mut main, "kit:part", OPUS, 5);
    home.save(&main);
    let advice = rows(&home.json(&["cost"]), "advice", "agent message");
    assert_mentions(&advice[0], &["mine", "given its model by each call", "1 call gave a `model`"]);
    assert_mentions(&advice[1], &["kit:part", "takes the session's model", "An update of the plugin"]);
}

#[test]
fn an_anonymous_dashboard_hides_the_path_of_a_model_without_a_price() {
    let home = Home::new();
    let cloud = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc";
    with_runs(&home, &[("scout", "/srv/private-folder/local.gguf", 1), ("scout", cloud, 1)]);
    home.ok(&["dashboard", "--anonymous"]);
    let page = home.read(".claude/agentctl/dashboard-anonymous.html");
    assert!(!page.contains("private-folder") && !page.contains("123456789012"));
    assert_mentions(&page, &["no price for local.gguf, abc"]);
    assert_mentions(&home.ok(&["cost"]), &["/srv/private-folder/local.gguf"]);
}
