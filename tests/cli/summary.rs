//! `summary` and `log`.

use crate::common::*;
use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;
use crate::support::{BINARY, Home, json_lines};

#[test]
fn the_text_keeps_the_lines_that_people_grep() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    for name in ["reviewer", "reviewer", "レビュー担当"] {
        home.define(name);
        home.delegate(&mut main, name);
    }
    home.define("idle");
    home.save(&main);
    insta::assert_snapshot!(home.run(&["summary"]));
}

/// A month with a failure, an unpriced model, a running agent, a second project and an idle agent.
fn month() -> Home {
    let home = Home::new();
    for name in ["reviewer", "seasonal", "idle"] {
        home.define(name);
    }
    let mut old = Script::new("old", home.path("blog").to_str().unwrap(), home.now - 20 * DAY);
    old.model = "house-model".into();
    home.delegate(&mut old, "seasonal");
    home.save(&old);
    let mut main = home.session("recent", 3 * HOUR);
    home.delegate(&mut main, "reviewer");
    let call = main.call_agent("reviewer", "Check the cart");
    main.error(&call, "Out of memory");
    launch(&mut main, "=a|b", "a1");
    home.save(&main);
    home
}

#[test]
fn every_format_tells_the_same_month() {
    let home = month();
    for format in ["text", "markdown", "csv", "json"] {
        insta::assert_snapshot!(format, home.run(&["summary", "7d", "30d", "--format", format]));
    }
}

#[test]
fn flags_narrow_and_order_the_table_but_not_the_idle_list() {
    let home = month();
    let names = |args: &[&str], list: &str| {
        columns(
            home.json(&[&["summary", "all"], args].concat())["windows"][0][list].as_array().unwrap(),
            "name",
        )
    };
    assert_eq!(names(&["--sort", "name"], "agents"), ["=a|b", "reviewer", "seasonal"]);
    assert_eq!(names(&["--project", "blog"], "agents"), ["seasonal"]);
    assert_eq!(names(&["--project", "blog"], "unused"), ["idle"]);
    let text = home.ok(&["summary", "--top", "1"]);
    assert!(text.contains("Top 1:") && !text.contains("=a|b"), "{text}");
}

#[test]
fn an_agent_is_known_by_its_name_and_not_its_file() {
    let home = Home::new();
    home.write(".claude/agents/team/deep/cr.md", "---\nname: code-reviewer\ndescription: Reviews.\n---\n");
    home.write(".claude/agents/code-reviewer.md", "---\nname: impostor\ndescription: Idles.\n---\n");
    session_with(&home, "s1", &["code-reviewer"]);
    assert_eq!(unused(&home), ["impostor"]);
}

#[test]
fn the_log_lists_and_filters_runs() {
    let home = month();
    insta::assert_snapshot!(home.run(&["log"]));
    for (filter, want) in [
        (["--agent", "reviewer"], &["ok", "error"][..]),
        (["--status", "error,running"], &["error", "running"]),
        (["--session", "ol"], &["ok"]),
        (["--since", "24h"], &["ok", "error", "running"]),
        (["--limit", "1"], &["running"]),
    ] {
        let lines = json_lines(&home.ok(&[&["log", "--json"], &filter[..]].concat()));
        assert_eq!(columns(&lines, "status"), want, "{filter:?}");
    }
}

#[test]
fn no_sync_answers_from_what_is_stored() {
    let home = month();
    let total = |args: &[&str]| home.json(args)["windows"][0]["total"].clone();
    assert_eq!([total(&["summary", "--no-sync"]), total(&["summary"])], [0, 3]);
}

#[test]
fn a_bad_window_or_flag_is_named() {
    let home = month();
    for args in [
        &["summary", "7x"][..],
        &["summary", "0d"],
        &["summary", "--top", "many"],
        &["summary", "--format", "xml"],
        &["summary", "--project", "nowhere"],
        &["summary", "--origin", "elsewhere"],
        &["summary", "--now", "noon"],
        &["log", "--status", "fine"],
        &["log", "--colour"],
    ] {
        let ran = home.run(args).exits(2);
        assert_eq!(ran.stdout, "");
        assert_mentions(&ran.stderr, &args[args.len() - 1..]);
    }
}

#[test]
fn a_bad_config_value_is_named() {
    let home = Home::new();
    for (config, named) in [
        ("\norign = 'x'", "config.toml:2: `orign"),
        ("origin = 3", "origin = 3"),
        ("redact = ['(']", "`redact`"),
        ("[prices]\nmine = { input = -1, output = 1 }", "input = -1"),
        ("[prices]\nmine = { input = 1 }", "mine"),
        ("version = 2", "newer"),
    ] {
        home.write(CONFIG, config);
        assert_mentions(&home.run(&["summary"]).exits(2).stderr, &[named, "hint:"]);
    }
}

#[test]
fn the_demo_fits_the_screen_and_touches_nothing() {
    let home = Home::new();
    let text = home.ok(&["--demo", "summary", "7d", "30d"]);
    assert_mentions(&text, &["(last 7d)", "(last 30d)", "Top 10:", "0-call agents"]);
    assert!(
        !text.contains("total invocations: 0") && text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    assert_eq!(std::fs::read_dir(home.path(DATA)).unwrap().count(), 1);
}

#[test]
fn with_no_data_it_says_where_it_looked_and_makes_no_folder() {
    let home = Home::new();
    let ran = home.run(&["summary", "--claude-dir", "~/none"]).exits(0);
    assert_mentions(&ran.to_string(), &["total invocations: 0", "~/none/projects", "--demo"]);
    assert!(!home.path("none").exists());
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let home = month();
    for args in [&["summary"][..], &["log"], &["log", "--json"], &["sync"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = home.command(BINARY).args(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{args:?}");
    }
}

#[test]
fn the_log_filters_by_origin_and_guesses_at_a_misspelled_name() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    home.delegate(&mut main, "helper");
    home.save(&main);
    assert_eq!(home.ok(&["log", "--origin", "test", "--json"]).lines().count(), 1);
    home.run(&["log", "--origin", "elsewhere"]).exits(2);
    assert!(home.run(&["log", "--agent", "Helper"]).exits(0).stderr.contains("Did you mean `helper`?"));
}

#[test]
fn a_long_log_has_one_heading_and_every_run_in_order() {
    let home = Home::new();
    let line = |n: i64| {
        let ts = crate::support::clock::iso(home.now - n * 1000);
        serde_json::json!({"ts": ts, "session_id": "s", "tool_use_id": n.to_string(), "description": n.to_string(), "cost_usd": n % 7})
    };
    let ledger = home.write("other.jsonl", (1..=2100).map(|n| format!("{}\n", line(n))).collect::<String>());
    home.ok(&["import", ledger.to_str().unwrap()]);
    let last_words = |args: &[&str]| -> Vec<String> {
        home.ok(args).lines().map(|row| row.rsplit(' ').next().unwrap().to_owned()).collect()
    };
    let newest_last: Vec<String> = (1..=2100).rev().map(|n: i64| n.to_string()).collect();
    assert_eq!(last_words(&["log"]), [vec!["description".to_owned()], newest_last].concat());
    assert_eq!(last_words(&["log", "--sort", "cost", "-n", "2"]), ["description", "13", "6"]);
}
