//! `daily` itself: what it writes, and what it keeps out of.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, symlink};

use crate::common::{CONFIG, assert_mentions, columns, forget_transcripts, session_with};
use crate::doctor::check;
use crate::schedule::{machine, names_in};
#[cfg(target_os = "linux")]
use crate::support::Home;

const SUMMARY: &str = ".claude/logs/agent-usage-latest.md";

#[cfg(unix)]
#[test]
fn daily_replaces_the_summary_whole_and_recreates_its_folder() {
    let home = machine();
    home.define("idle");
    session_with(&home, "s", &["reviewer"]);
    home.ok(&["daily"]);
    assert_mentions(&home.read(SUMMARY), &["(last 7d)", "(last 30d)", "reviewer", "- idle"]);
    let inode = || home.path(SUMMARY).metadata().unwrap().ino();
    let first = inode();
    session_with(&home, "t", &["planner"]);
    home.ok(&["daily"]);
    assert_ne!(inode(), first, "a reader could have seen half a file");
    assert_eq!(names_in(&home, ".claude/logs"), ["agent-usage-latest.md"]);
    fs::remove_dir_all(home.path(".claude/logs")).unwrap();
    home.ok(&["daily"]);
    assert_mentions(&home.read(SUMMARY), &["planner"]);
    assert_mentions(&home.run(&["daily", "--demo"]).exits(2).stderr, &["without --demo"]);
}

#[test]
fn daily_refreshes_the_index_and_the_session_summaries() {
    let home = machine();
    home.define("first");
    home.ok(&["index"]);
    home.define("second");
    session_with(&home, "s", &["first"]);
    home.ok(&["daily"]);
    assert_mentions(&home.read(".claude/agents/INDEX.md"), &["second"]);
    forget_transcripts(&home);
    assert_eq!(columns(home.json(&["sessions"])["sessions"].as_array().unwrap(), "session_id"), ["s"]);
}

#[test]
fn a_failed_daily_keeps_the_last_summary_and_shows_in_doctor() {
    let home = machine();
    home.ok(&["daily"]);
    let good = home.read(SUMMARY);
    session_with(&home, "s", &["reviewer"]);
    home.write(CONFIG, "origin = ");
    home.run(&["daily"]).exits(2);
    assert_eq!(home.read(SUMMARY), good);
    home.write(CONFIG, "");
    assert_mentions(&check(&home, "daily runs"), &["fault", "config.toml"]);
    home.ok(&["daily"]);
    assert_mentions(&check(&home, "daily runs"), &["ok it last ran"]);
}

/// Returns a function that says whether one of these folders, or a file in one, was opened since its last call.
#[cfg(target_os = "linux")]
fn watch(home: &Home, folders: &[&str]) -> impl FnMut() -> bool + use<> {
    use rustix::fs::inotify;

    let watcher = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    for folder in folders {
        inotify::add_watch(&watcher, home.path(folder), inotify::WatchFlags::OPEN).unwrap();
    }
    let mut events = fs::File::from(watcher);
    move || std::io::Read::read(&mut events, &mut [0; 4096]).is_ok()
}

#[test]
#[cfg(target_os = "linux")]
fn daily_opens_nothing_in_a_project_folder() {
    let home = machine();
    home.write("shop/.claude/agents/local.md", "---\nname: only-in-shop\ndescription: Local.\n---\n");
    for file in [".claude/settings.json", ".claude/settings.local.json", ".mcp.json", "CLAUDE.md", ".git"] {
        home.write(&format!("shop/{file}"), "{}");
    }
    session_with(&home, "s", &["reviewer"]);
    let mut was_opened = watch(&home, &["shop", "shop/.claude", "shop/.claude/agents"]);
    home.ok(&["daily"]);
    assert!(!was_opened());
    assert_mentions(&home.ok(&["summary"]), &["only-in-shop"]);
    assert!(was_opened(), "the watch sees nothing");
}

#[test]
#[cfg(target_os = "linux")]
fn daily_follows_no_link_into_documents_and_names_each() {
    for linked in [
        ".claude/agents",
        ".claude/agents/team",
        ".claude/agents/idle.md",
        ".claude/agents/INDEX.md",
        ".claude/skills",
        ".claude/settings.json",
        ".claude/plugins",
        ".claude.json",
        "plugins/kit",
    ] {
        let home = machine();
        home.define("idle");
        home.write(".claude/agents/team/lead.md", "---\nname: lead\ndescription: Leads.\n---\n");
        home.skill(".claude/skills/pdf", "description: Fills forms.");
        home.plugins(&["kit"]);
        home.skill("plugins/kit/skills/tidy", "description: Tidies.");
        home.write(".claude.json", "{}");
        session_with(&home, "s", &["reviewer"]);
        crate::install::install(&home, &[]).exits(0);
        home.ok(&["index"]);
        let index = home.read(".claude/agents/INDEX.md");

        fs::create_dir(home.path("Documents")).unwrap();
        fs::rename(home.path(linked), home.path("Documents/moved")).unwrap();
        symlink(home.path("Documents/moved"), home.path(linked)).unwrap();
        let folders = crate::install::shell(&home, "find Documents -type d", "").stdout;
        let mut was_opened = watch(&home, &folders.lines().collect::<Vec<_>>());
        let ran = home.run(&["daily"]).exits(0);
        assert!(!was_opened(), "{linked}");

        let summary = home.read(SUMMARY);
        for text in [&ran.stdout, &summary] {
            assert_mentions(text, &[&format!("Left out: ~/{linked}.")]);
        }
        assert!(ran.stderr.is_empty() && !summary.contains("cannot"), "{ran}\n{summary}");
        assert_eq!(home.read(".claude/agents/INDEX.md"), index, "{linked}");
        home.ok(&["status"]);
        assert!(was_opened(), "the watch sees nothing of {linked}");
    }
}

#[cfg(unix)]
#[test]
fn daily_follows_an_agents_link_to_elsewhere_and_reads_transcripts_anywhere() {
    let home = machine();
    home.define("idle");
    session_with(&home, "s", &["reviewer"]);
    fs::create_dir(home.path("Documents")).unwrap();
    for (linked, moved) in [(".claude/agents", "dotfiles"), (".claude/projects", "Documents/transcripts")] {
        fs::rename(home.path(linked), home.path(moved)).unwrap();
        symlink(home.path(moved), home.path(linked)).unwrap();
    }
    assert!(!home.ok(&["daily"]).contains("Left out"));
    assert_mentions(&home.read(SUMMARY), &["reviewer", "- idle"]);
}
