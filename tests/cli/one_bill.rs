//! Every command gives a session the same cost, whatever has happened to the transcripts and the prices.

use std::collections::BTreeMap;
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::common::*;
use crate::export::{attribute, spans_of};
use crate::support::clock::{DAY, HOUR, MINUTE};
use crate::support::compose::Script;
use crate::support::{Home, hook_event};

#[derive(Clone, Debug)]
enum Step {
    Append {
        with_agent: bool,
    },
    /// A copy that is not marked as one, as `--fork-session` makes.
    Fork,
    /// A copy whose records name their original.
    Branch,
    Expire {
        only_agents: bool,
    },
    ChangePrice(u32),
    /// Has the summaries and the sums cached.
    Look,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => any::<bool>().prop_map(|with_agent| Step::Append { with_agent }),
        1 => Just(Step::Fork),
        1 => Just(Step::Branch),
        2 => any::<bool>().prop_map(|only_agents| Step::Expire { only_agents }),
        1 => (1..9u32).prop_map(Step::ChangePrice),
        1 => Just(Step::Look),
    ]
}

/// Two homes that get the same records. Only in the first is anything read or deleted on the way.
struct Twins {
    lived_in: Home,
    fresh: Home,
    /// The sessions whose transcripts have not expired.
    sessions: Vec<Script>,
    turns: i64,
}

impl Twins {
    fn turn(&mut self, at: usize, with_agent: bool) {
        self.turns += 1;
        let main = &mut self.sessions[at];
        main.now = self.fresh.now - DAY + self.turns * MINUTE;
        // No two turns cost the same, so one that is lost or counted twice shows.
        main.usage = [1000 << (self.turns % 12), 100, 0, 0];
        main.prompt("Go on.");
        if with_agent {
            self.fresh.delegate(&mut main.clone(), "helper");
            self.lived_in.delegate(main, "helper");
        }
        main.say("Done.");
        self.fresh.save(main);
        self.lived_in.hook(&self.lived_in.save(main), "Stop");
    }

    fn take(&mut self, step: &Step, which: Index) {
        if self.sessions.is_empty() {
            self.sessions.push(Script::new(&format!("new-{}", self.turns), "/shop", 0));
            self.turn(0, true);
        }
        let at = which.index(self.sessions.len());
        match *step {
            Step::Append { with_agent } => self.turn(at, with_agent),
            Step::Fork | Step::Branch => {
                let original = &self.sessions[at];
                let mut copy = branch(original, &format!("copy-{}", self.turns), 0);
                for record in copy.records.iter_mut().filter(|record| record["uuid"].is_string()) {
                    record.as_object_mut().unwrap().remove("forkedFrom");
                    if matches!(step, Step::Branch) {
                        record["forkedFrom"] =
                            json!({"sessionId": original.session, "messageUuid": record["uuid"]});
                    }
                }
                self.sessions.push(copy);
                self.turn(self.sessions.len() - 1, false);
            }
            Step::Expire { only_agents } => {
                let folder = self.lived_in.path(&format!("{PROJECTS}/shop/{}", self.sessions[at].session));
                drop(fs::remove_dir_all(&folder));
                if !only_agents {
                    fs::remove_file(folder.with_extension("jsonl")).unwrap();
                    self.sessions.remove(at);
                }
            }
            Step::ChangePrice(input) => {
                for home in [&self.lived_in, &self.fresh] {
                    home.write(
                        CONFIG,
                        format!("origin = \"test\"\nprices.claude-sonnet-4-5 = {{ input = {input} }}\n"),
                    );
                }
            }
            Step::Look => drop(self.lived_in.ok(&["sessions", "all"])),
        }
    }
}

/// In millionths of a dollar, by session.
fn costs(home: &Home, command: &str) -> BTreeMap<String, i64> {
    let listed = home.json(&[command, "all"]);
    let cost =
        |session: &Value| (session["session_id"].as_str().unwrap().into(), millionths(&session["cost_usd"]));
    listed["sessions"].as_array().unwrap().iter().map(cost).collect()
}

fn millionths(usd: &Value) -> i64 {
    (usd.as_f64().unwrap() * 1e6).round() as i64
}

proptest! {
    #![proptest_config(Config { cases: 16, max_shrink_iters: 40, rng_seed: RngSeed::Fixed(31), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_command_agrees_with_a_history_in_which_nothing_expired(steps in vec((step(), any::<Index>()), 5..14)) {
        let mut twins = Twins { lived_in: Home::new(), fresh: Home::new(), sessions: Vec::new(), turns: 0 };
        for (step, which) in &steps {
            twins.take(step, *which);
        }
        let (home, wanted) = (&twins.lived_in, costs(&twins.fresh, "cost"));
        prop_assert_eq!(&costs(home, "cost"), &wanted);
        prop_assert_eq!(&costs(home, "sessions"), &wanted);
        for Script { session, .. } in &twins.sessions {
            prop_assert_eq!(millionths(&home.json(&["report", session])["cost_usd"]), wanted[session]);
            let spans = spans_of(&home.ok(&["export", "--format", "otlp", "--session", session]));
            prop_assert_eq!(millionths(&attribute(&spans[0], "agentctl.session.cost_usd")["doubleValue"]), wanted[session]);
        }
    }
}

#[test]
fn a_proxys_early_estimate_gives_way_to_the_finished_line_in_the_status_line_too() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "helper", "a0123456789abcdef");
    own.usage = [2000, 100, 48_000, 0];
    own.say("Done.");
    let finished = own.records.last().unwrap().clone();
    let early = own.records.last_mut().unwrap();
    early["message"]["usage"] = json!({"input_tokens": 50_000, "output_tokens": 0});
    (early["message"]["stop_reason"], early["uuid"]) = (Value::Null, "early".into());

    let event = hook_event(&home.save(&main), "");
    let metered = || {
        serde_json::from_str::<Value>(&home.feed(&["statusline", "--json"], event.clone()).stdout).unwrap()
    };
    home.save_agent(&own, "a0123456789abcdef", "helper", Some(&call));
    assert_eq!(metered()["cost_usd"], 0.15);
    home.ok(&["sync"]);
    own.records.push(finished);
    home.save_agent(&own, "a0123456789abcdef", "helper", Some(&call));
    assert_eq!([&metered()["cost_usd"], &home.json(&["cost"])["subagents_usd"]], [0.0219, 0.0219]);
}

#[test]
fn the_status_line_counts_an_agent_whose_file_has_expired_at_its_new_price() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "helper", "a1");
    own.usage = [1_000_000, 0, 0, 0];
    own.say("Done.");
    main.notify(&call, "a1", "completed");
    let (file, event) =
        (home.save_agent(&own, "a1", "helper", Some(&call)), hook_event(&home.save(&main), ""));
    home.ok(&["sync"]);
    assert_eq!(home.feed(&["statusline"], event.clone()).stdout, "1 subagent · $3.00\n");
    std::fs::remove_file(file).unwrap();
    home.write(CONFIG, format!("prices.{} = {{ input = 7 }}", own.model));
    assert_eq!(home.json(&["cost"])["subagents_usd"], 7.0);
    assert_eq!(home.feed(&["statusline"], event).stdout, "1 subagent · $7.00\n");
}

#[test]
fn no_period_is_compared_whose_sessions_may_have_expired_unread() {
    let home = Home::new();
    let mut resumed = home.session("resumed", 70 * DAY);
    resumed.say("Begun.");
    resumed.now = home.now - DAY;
    resumed.say("Resumed.");
    home.save(&resumed);
    assert!(home.json(&["cost", "30d"])["previous"].is_null());
    assert!(home.json(&["cost", "7d"])["previous"].is_object());

    let mut ended = home.session("ended", 65 * DAY);
    ended.say("Done.");
    home.save(&ended);
    assert!(home.json(&["cost", "30d"])["previous"].is_object());
}

#[test]
fn projects_that_a_pattern_masks_alike_are_not_added_up_in_silence() {
    let home = Home::new();
    for project in ["client-acme", "client-beta", "shop"] {
        let mut main = Script::new(project, &home.path(project).to_string_lossy(), home.now - HOUR);
        home.delegate(&mut main, "helper");
        home.save(&main);
    }
    let warns = |project: &str| home.run(&["cost", "--project", project]).stderr.contains("several projects");
    home.write(CONFIG, "redact = ['acme', 'beta', 'sho']");
    assert_eq!(["client-acme", "shop"].map(warns), [true, false]);
}

#[test]
fn a_compaction_makes_a_lower_bound_unless_a_helpers_file_has_its_request() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.say("Working.");
    main.record("system", json!({"subtype": "compact_boundary", "compactMetadata": {"trigger": "auto"}}));
    home.save(&main);
    assert_mentions(&home.ok(&["cost"]), &["did not record the cost of 1 compaction"]);
    assert_eq!(home.json(&["sessions"])["is_lower_bound"], true);

    let mut helper = main.subagent("acompact-1");
    helper.say("A summary.");
    home.write(&format!("{PROJECTS}/shop/s1/subagents/agent-acompact-1.jsonl"), helper.text());
    let [cost, sessions] = ["cost", "sessions"].map(|command| home.json(&[command]));
    assert_eq!((&cost["is_lower_bound"], &sessions["total_usd"]), (&json!(false), &cost["total_usd"]));
}

#[test]
fn where_most_tokens_have_no_price_every_screen_counts_tokens() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.say("A little on Claude.");
    (main.model, main.usage) = ("house-model".into(), [3_000_000, 0, 0, 0]);
    main.say("Much more on another.");
    home.save(&main);
    home.ok(&["dashboard"]);
    let page = home.read(&format!("{DATA}/dashboard.html"));
    for screen in [home.ok(&["status"]), home.ok(&["cost"]), home.ok(&["sessions"]), page] {
        assert!(screen.contains("3.0M tokens") && !screen.contains("$0.0"), "{screen}");
    }
}

#[test]
fn a_request_without_a_price_leaves_the_rest_of_its_run_in_the_bill() {
    let home = Home::new();
    home.write(&format!("{DATA}/config.toml"), "prices.known = { input = 4, output = 0 }");
    let mut main = home.session("s1", HOUR);
    main.usage = [0; 4];
    let (call, mut own) = launch(&mut main, "digger", "a0123456789abcdef");
    for (model, input) in [("known", 1_000_000), ("unheard-of", 1000)] {
        (own.model, own.usage) = (model.into(), [input, 0, 0, 0]);
        own.say("Working.");
    }
    home.save_agent(&own, "a0123456789abcdef", "digger", Some(&call));
    home.save(&main);
    let cost = home.json(&["cost"]);
    assert_eq!([&cost["total_usd"], &cost["agents"][0]["cost_per_run_usd"]], [4.0, 4.0]);
    assert_mentions(&home.ok(&["cost"]), &["Sessions cost $4.00+", "unheard-of"]);
}

#[test]
fn the_smaller_figure_of_a_session_says_what_it_leaves_out() {
    let home = Home::new();
    let mut main = home.session("long", 10 * DAY);
    main.say("Long ago.");
    main.now += 9 * DAY;
    main.say("Yesterday.");
    home.save(&main);
    assert_mentions(&home.ok(&["cost", "7d"]), &["long also ran outside this period"]);
    assert!(!home.ok(&["cost", "30d"]).contains("outside"));
}

#[test]
fn a_line_of_the_older_ledger_is_in_its_repository_for_every_command() {
    let home = Home::new();
    home.write("shop/.git/HEAD", "");
    home.write("shop/api/README.md", "");
    let line = json!({"ts": "2026-06-15T10:00:00Z", "session_id": "o", "tool_use_id": "t", "cwd": home.path("shop/api")});
    home.write(OLDER_LEDGER, line.to_string() + "\n");
    session_with(&home, "s1", &["helper"]);
    let cost = home.json(&["cost", "--project", "shop"]);
    assert_eq!(columns(cost["projects"].as_array().unwrap(), "runs"), ["2"]);
    assert_eq!(home.json(&["summary", "--project", "shop"])["windows"][0]["total"], 2);
}

#[test]
fn a_masked_project_has_one_name() {
    let home = Home::new();
    home.write(CONFIG, "redact = ['sho']\n");
    session_with(&home, "s1", &["helper"]);
    let name = home.json(&["sessions"])["sessions"][0]["project"].clone();
    assert_eq!(
        columns(home.json(&["cost"])["projects"].as_array().unwrap(), "name"),
        [name.as_str().unwrap()]
    );
    assert_mentions(name.as_str().unwrap(), &["[REDACTED]"]);
}

#[test]
fn the_findings_of_a_transcript_that_moved_name_its_new_file() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.api_error();
    let old = home.save(&main);
    home.ok(&["sessions"]);
    fs::rename(old.parent().unwrap(), home.path(&format!("{PROJECTS}/moved"))).unwrap();
    let listed = home.json(&["sessions"]);
    assert_mentions(
        listed["sessions"][0]["findings"][0]["evidence"][0]["file"].as_str().unwrap(),
        &["moved/s1.jsonl"],
    );
}

#[test]
fn a_use_with_a_field_of_a_run_stays_a_use() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.type_command("deploy", None);
    main.say("Deployed.");
    home.save(&main);
    home.ok(&["sync"]);
    let ledger = format!("{DATA}/extension-uses.jsonl");
    home.write(&ledger, home.read(&ledger).replacen('{', r#"{"tool_use_id":"toolu_1","#, 1));
    assert_eq!(home.synced(), Vec::<Value>::new());
    assert_mentions(&home.read(&ledger), &["deploy"]);
}

#[test]
fn the_root_span_ends_with_its_last_child() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.respond(
        vec![json!({"type": "text", "text": "One."}), json!({"type": "text", "text": "Two."})],
        "end_turn",
    );
    home.save(&main);
    let spans = spans_of(&home.ok(&["export", "--format", "otlp"]));
    assert_eq!(spans[0]["endTimeUnixNano"], spans[1]["endTimeUnixNano"]);
}
