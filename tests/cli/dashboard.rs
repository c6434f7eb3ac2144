//! What the dashboard says. `tests/browser.rs` checks how it behaves.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use regex::Regex;
use serde_json::json;

use crate::agents::{call, idle_sessions, user_agents};
use crate::common::{DATABASE, assert_mentions, forget_transcripts, session_with};
use crate::import::{import, line};
use crate::support::Home;
use crate::support::clock::HOUR;

const PAGE: &str = ".claude/agentctl/dashboard.html";

fn page(home: &Home) -> String {
    home.ok(&["dashboard"]);
    home.read(PAGE)
}

/// The words of one view.
fn view(page: &str, window: &str) -> String {
    let markup = page.split("<div id=\"view-").find(|part| part.starts_with(window)).unwrap();
    let words = Regex::new("<[^>]*>").unwrap().replace_all(markup, " ");
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_view_counts_its_own_window() {
    let home = Home::new();
    [1, 20, 200].into_iter().for_each(|days_ago| call(&home, "shop", "reviewer", days_ago));
    let page = page(&home);
    assert_mentions(
        &view(&page, "7d"),
        &["Calls 1 by 1 agent", "Subagents' cost per day", "~/shop $0.01 · 1 call"],
    );
    assert_mentions(
        &view(&page, "30d"),
        &["Calls 2 by", "claude-sonnet-4-5 $0.02 · 2 calls", "2026-05-16 2026-06-15"],
    );
    assert_mentions(&view(&page, "all"), &["Calls 3 by", "Calls per week", "2025-11-27 2026-06-15"]);
    assert_mentions(&page, &["<div id=\"view-30d\">", "<div id=\"view-all\" hidden>"]);
}

#[test]
fn a_silent_month_opens_on_all_time() {
    let home = Home::new();
    call(&home, "shop", "reviewer", 60);
    assert_mentions(&page(&home), &["<div id=\"view-30d\" hidden>", "<div id=\"view-all\">"]);
}

#[test]
fn it_says_what_to_prune_and_what_that_saves() {
    let home = Home::new();
    user_agents(&home, &["reviewer", "unloved"]);
    idle_sessions(&home, None);
    call(&home, "shop", "reviewer", 1);
    let parts = [
        "Idle agents 1 about",
        "Ready to prune 1",
        "reviewer refine 1",
        "unloved remove 0",
        "every session unloved",
        "remove available but unused",
    ];
    assert_mentions(&view(&page(&home), "30d"), &parts);
}

#[test]
fn it_shows_company_and_callers() {
    let home = Home::new();
    let child = json!({"subagent_type": "tester", "parent_tool_use_id": "a", "status": "error"});
    let elsewhere = json!({"subagent_type": "loner", "session_id": "other", "parent_tool_use_id": "a"});
    import(&home, line("a", json!({})) + &line("b", child) + &line("c", elsewhere));
    let words = view(&page(&home), "7d");
    assert_mentions(
        &words,
        &[
            "Failed runs 1 33% of calls",
            "Used together reviewer + tester 1 session Who calls whom reviewer → tester 1 call",
        ],
    );
    assert!(!words.contains("→ loner"), "{words}");
}

#[test]
fn only_sessions_with_trouble_are_listed() {
    let home = Home::new();
    session_with(&home, "calm", &["reviewer"]);
    let mut main = home.session("troubled", HOUR);
    main.api_error();
    home.save(&main);
    // The first page makes the summaries, and the second has only the stored ones.
    let first = page(&home);
    forget_transcripts(&home);
    for page in [first, page(&home)] {
        let words = view(&page, "7d");
        assert_mentions(&words, &["troubled 2026-06-15 Turn cut short"]);
        assert!(!words.contains("calm"), "{words}");
    }
}

#[test]
fn a_damaged_summary_is_made_again_for_the_page() {
    let home = Home::new();
    let mut main = home.session("troubled", HOUR);
    main.api_error();
    home.save(&main);
    page(&home);
    let db = rusqlite::Connection::open(home.path(DATABASE)).unwrap();
    assert_eq!(db.execute("UPDATE summaries SET json = '{'", ()).unwrap(), 1);
    assert_mentions(&view(&page(&home), "7d"), &["troubled 2026-06-15 Turn cut short"]);
}

#[test]
fn with_nothing_to_show_it_says_how_to_begin() {
    let page = page(&Home::new());
    assert_mentions(&page, &["Nothing to show yet", "agentctl install", "--demo"]);
    assert!(!page.contains("<table"));
}

#[test]
fn markup_in_any_field_stays_text() {
    let (home, text) = (Home::new(), "\"><script>alert(1)</script>");
    import(&home, line("a", json!({"subagent_type": text, "project": text, "model": text})));
    let page = page(&home);
    assert_mentions(&page, &["&quot;&gt;&lt;script&gt;alert(1)", "default-src 'none'"]);
    assert_eq!(page.matches("<script").count(), 1);
}

#[cfg(unix)]
#[test]
fn daily_refreshes_the_private_page() {
    let home = Home::new();
    assert!(!page(&home).contains("newcomer"));
    session_with(&home, "s1", &["newcomer"]);
    home.ok(&["daily"]);
    assert_mentions(&home.read(PAGE), &["newcomer", "leaves out agents defined in projects"]);
    assert_eq!(home.path(PAGE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn its_size_does_not_follow_the_number_of_invocations() {
    let size = |count: usize| {
        let home = Home::new();
        let run = |at: usize| {
            line(
                &at.to_string(),
                json!({"subagent_type": format!("agent{}", at % 10), "session_id": (at / 5).to_string()}),
            )
        };
        import(&home, (0..count).map(run).collect::<String>());
        page(&home).len()
    };
    let (small, large) = (size(20), size(2000));
    assert!(large < small + small / 20, "{small} bytes grew to {large}");
}
