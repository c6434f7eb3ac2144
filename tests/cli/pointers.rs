//! Each step of `status` leads to a screen that shows what the step promised, and its figures add up.

use regex::Regex;
use serde_json::{Value, json};

use crate::common::*;
use crate::support::Home;
use crate::support::clock::{DAY, HOUR};

fn steps(status: &Value) -> Vec<(&str, &str)> {
    let all = status["next_steps"].as_array().unwrap().iter();
    all.map(|step| (step["message"].as_str().unwrap(), step["command"].as_str().unwrap())).collect()
}

fn follow(home: &Home, flags: &[&str], command: &str) -> String {
    let words: Vec<&str> = flags.iter().copied().chain(command.split(' ').skip(1)).collect();
    let ran = home.run(&words);
    assert!(ran.status < 2, "{ran}");
    ran.stdout
}

/// A plugin's hook fails and a server does not start.
fn broken_setup() -> Home {
    let home = Home::new();
    home.plugins(&["kit"]);
    home.write("plugins/kit/hooks/check.sh", "");
    home.write(".claude.json", json!({"mcpServers": {"warehouse": {"command": "db"}}}).to_string());
    for (session, ago) in [("s1", 2 * DAY), ("s2", HOUR)] {
        let mut main = home.session(session, ago);
        main.fail_server("warehouse");
        for _ in 0..2 {
            main.say("Done.");
            main.hook("hook_non_blocking_error", "Stop", "bash ${CLAUDE_PLUGIN_ROOT}/hooks/check.sh", 20);
            main.records.last_mut().unwrap()["attachment"]["exitCode"] = 127.into();
        }
        home.save(&main);
    }
    home
}

#[test]
fn each_figure_of_a_step_is_on_the_screen_that_it_leads_to() {
    let figure = Regex::new(r"\$[\d.]*\d|\b\d[\d.]*k\b|\b\d+\b").unwrap();
    let mut figures = 0;
    for (home, flags) in [(Home::new(), &["--demo"][..]), (broken_setup(), &[])] {
        for (message, command) in steps(&home.json(&[flags, &["status"]].concat())) {
            let screen = follow(&home, flags, command);
            for promised in figure.find_iter(message) {
                figures += 1;
                assert!(screen.contains(promised.as_str()), "{message}\n{command}\n{screen}");
            }
        }
    }
    assert!(figures >= 6);
}

#[test]
fn a_failing_hook_and_a_failing_server_lead_to_more_than_was_said() {
    let home = broken_setup();
    let status = home.json(&["status"]);
    let [_, (hook, to_hook), (server, to_server)] = steps(&status)[..] else { panic!("{status}") };
    assert_eq!(hook, "The Stop hook check.sh of the plugin kit failed 4 times, with exit code 127.");
    assert_mentions(&follow(&home, &[], to_hook), &["of the plugin kit exits with 127", "/hooks/check.sh"]);
    assert_eq!(
        columns(home.json(&["context"])["hooks"].as_array().unwrap(), "runs failures plugin"),
        ["4 4 kit@market"]
    );
    assert_mentions(server, &["warehouse"]);
    assert_mentions(
        &follow(&home, &[], to_server),
        &["in 2 sessions since 2026-06-13", "claude mcp get warehouse"],
    );
}

#[test]
fn a_hook_with_a_status_message_goes_by_its_script() {
    let home = Home::new();
    let hook = json!({"command": "sh ~/lint.sh https://chat.example/Zq7", "statusMessage": "Checking style"});
    home.write(".claude/settings.json", json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string());
    let mut main = home.session("s1", HOUR);
    main.say("Done.");
    main.hook("hook_non_blocking_error", "Stop", "Checking style", 20);
    home.save(&main);
    assert_mentions(
        &home.ok(&["context"]),
        &["The hook lint.sh", "sh ~/lint.sh https://chat.example/[REDACTED]"],
    );
}

#[test]
fn the_rows_of_the_first_screen_add_up_to_its_total() {
    let screen = Home::new().ok(&["--demo"]);
    let first_sum = Regex::new(r"(?m)^[^$\n]*\$([\d.]*\d)").unwrap();
    let table = screen.split("Next steps").next().unwrap();
    let sums: Vec<f64> = first_sum.captures_iter(table).map(|found| found[1].parse().unwrap()).collect();
    assert!(sums.len() > 3 && (sums[0] - sums[1..].iter().sum::<f64>()).abs() < 0.035, "{screen}");
}

#[test]
fn a_damaged_file_is_one_warning() {
    let home = Home::new();
    home.write(
        &format!("{PROJECTS}/shop/torn.jsonl"),
        "{\"type\":\"assistant\",\"message\":{\n".repeat(1500),
    );
    let warnings = home.run(&["sync"]).stderr;
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert_mentions(&warnings, &["torn.jsonl:1: skipped", "1499 more lines"]);
}

#[test]
fn json_needs_no_command() {
    let home = Home::new();
    assert_eq!(home.ok(&["--demo", "--json"]), home.ok(&["--demo", "status", "--json"]));
    assert_mentions(&home.run(&["--json", "cost"]).exits(2).stderr, &["after the command"]);
}

#[test]
fn the_daily_summary_opens_with_what_is_new_since_yesterday() {
    let mut home = Home::new();
    let opening = |home: &Home| {
        home.ok(&["daily"]);
        home.read(".claude/logs/agent-usage-latest.md").split("\n\n").nth(1).unwrap().replace('\n', " ")
    };
    session_with(&home, "s1", &["helper"]);
    home.write(".claude/agents/torn.md", "---\nname: torn\n---\n");
    let first = opening(&home);
    assert_mentions(&first, &["Since yesterday, 1 session cost $0.01, with 1 subagent run.", "new."]);
    assert_eq!(opening(&home), first);
    home.now += DAY;
    assert_eq!(opening(&home), "Since yesterday, no session ran. No step below is new.");
    home.write(".claude/agents/worn.md", "---\nname: worn\n---\n");
    assert_eq!(opening(&home), "Since yesterday, no session ran. Step 2 below is new.");
}
