//! `sessions`, and the summaries that it keeps.

use std::fs;

use crate::common::{CONFIG, columns, forget_transcripts};
use crate::report::{fail, rules};
use crate::support::Home;
use crate::support::clock::{DAY, HOUR};

const TRANSCRIPT: &str = ".claude/projects/shop/failing.jsonl";

fn three_sessions() -> Home {
    let home = Home::new();
    for (id, ago, failures) in [("old", 20 * DAY, 1), ("failing", 2 * DAY, 3), ("clean", HOUR, 0)] {
        let mut main = home.session(id, ago);
        fail(&mut main, failures);
        main.say("Done.");
        home.save(&main);
    }
    home.save(&home.session("unanswered", HOUR));
    home
}

fn listed(home: &Home, keys: &str) -> Vec<String> {
    columns(home.json(&["sessions"])["sessions"].as_array().unwrap(), keys)
}

#[test]
fn the_list_ranks_rules_and_tools() {
    insta::assert_snapshot!(three_sessions().run(&["sessions", "--since", "all"]));
}

#[test]
fn the_window_limits_the_ranking_and_the_limit_does_not() {
    let home = three_sessions();
    let week = home.json(&["sessions"]);
    assert_eq!(listed(&home, "session_id"), ["failing", "clean"]);
    assert_eq!(columns(week["rules"].as_array().unwrap(), "rule sessions findings"), ["T01 1 3", "F04 1 1"]);
    let mut reported = home.json(&["report", "failing"]);
    reported.as_object_mut().unwrap().remove("schema");
    assert_eq!(week["sessions"][0], reported);
    let newest = home.ok(&["sessions", "-n", "1"]);
    assert!(newest.contains("Tool keeps failing") && !newest.contains("  failing  "), "{newest}");
}

#[test]
fn summaries_from_the_daily_job_outlive_the_transcripts() {
    let home = three_sessions();
    home.ok(&["daily"]);
    forget_transcripts(&home);
    assert_eq!(listed(&home, "session_id tool_failure_count"), ["failing 3", "clean 0"]);
}

#[test]
fn a_summary_outlives_a_subagents_transcript() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * DAY);
    home.delegate(&mut main, "helper");
    home.save(&main);
    assert_eq!(listed(&home, "step_count"), ["3"]);
    fs::remove_dir_all(home.path(".claude/projects/shop/s1")).unwrap();
    assert_eq!(listed(&home, "step_count"), ["3"]);
}

#[test]
fn a_session_is_read_again_only_when_it_or_the_rules_change() {
    let home = three_sessions();
    assert_eq!(listed(&home, "tool_failure_count"), ["3", "0"]);
    // The same size and time, so only reading the file would show the change.
    let modified = fs::metadata(home.path(TRANSCRIPT)).unwrap().modified().unwrap();
    let path =
        home.write(TRANSCRIPT, home.read(TRANSCRIPT).replacen("\"is_error\":true", "\"is_error\":null", 1));
    fs::File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
    assert_eq!(listed(&home, "tool_failure_count"), ["3", "0"]);

    home.write(CONFIG, "origin = 'test'\nrules.F04.steps = 2");
    assert_eq!(rules(&home.json(&["sessions"])["sessions"][0]), "F04 T01 T01");

    let mut grown = home.session("clean", HOUR);
    grown.say("Done.");
    fail(&mut grown, 1);
    home.save(&grown);
    assert_eq!(listed(&home, "tool_failure_count"), ["2", "1"]);
}

#[test]
fn an_open_call_becomes_a_finding_when_the_session_is_over() {
    let mut home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.call("Bash", serde_json::json!({"command": "make"}));
    home.save(&main);
    assert_eq!(listed(&home, "completion_status findings"), ["running []"]);
    home.now += DAY;
    assert_eq!(listed(&home, "completion_status"), ["unknown"]);
    assert_eq!(rules(&home.json(&["sessions"])["sessions"][0]), "F01");
}
