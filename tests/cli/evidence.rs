//! What `remove` needs: days of work since the last use, and evidence that can be read.

use std::fs;

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, call, idle_home, review, set_age, verdicts};
use crate::common::assert_mentions;

use crate::support::clock::{self, DAY};

#[test]
fn a_holiday_makes_no_busy_agent_idle() {
    let mut home = idle_home(&["busy", "idle"]);
    call(&home, "shop", "busy", 1);
    home.now += 40 * DAY;
    assert_eq!(
        review(&home, &["name", "verdict", "sessions_on_offer_since_use"]),
        ["busy too-early 1", "idle remove 11"]
    );
}

#[test]
fn setting_the_clock_back_supplies_no_days_and_hides_no_use() {
    let home = idle_home(&["used"]);
    set_age(&home, &home.define("new"), 1);
    home.ok(&["prune", "--now", "2020-01-01T00:00:00Z"]);
    call(&home, "shop", "used", -5);
    home.ok(&["prune", "--apply", "--yes", "--now", &clock::iso(home.now)]);
    assert_eq!(verdicts(&home), ["new too-early", "used active"]);
}

#[cfg(unix)]
#[test]
fn what_depends_on_unreadable_evidence_moves_only_by_name() {
    for broken in [".claude/settings.json", "shop/.claude/settings.local.json", ".claude/skills/audit"] {
        let home = idle_home(&["idle"]);
        if broken.ends_with(".json") {
            home.write(broken, "{");
        } else {
            link(&home, broken, "/unmounted/audit");
        }
        assert_mentions(&home.ok(&["prune"]), &["looks idle, but", broken]);
        assert_mentions(&home.run(&["prune", "--apply", "--yes"]).exits(0).stderr, &[broken]);
        assert_eq!(verdicts(&home), ["idle too-early"]);
        home.ok(&["prune", "idle", "--apply", "--yes"]);
        assert!(verdicts(&home).is_empty());
    }
}

#[test]
fn a_project_that_has_gone_holds_back_what_it_named() {
    let home = idle_home(&["idle", "named"]);
    home.write("shop/CLAUDE.md", "Ask named.\n");
    assert_eq!(verdicts(&home), ["idle remove", "named needed"]);
    fs::remove_dir_all(home.path("shop")).unwrap();
    assert_mentions(&home.run(&["prune"]).stderr, &["~/shop: the project has gone"]);
    assert_eq!(verdicts(&home), ["idle remove", "named too-early"]);
}

#[test]
fn vendored_code_and_binaries_name_nothing() {
    let home = idle_home(&["idle"]);
    home.write(".claude/skills/web/node_modules/x/index.js", "idle");
    home.write(".claude/skills/web/tool", "\0 idle");
    assert_eq!(verdicts(&home), ["idle remove"]);
}

#[test]
fn callers_that_go_keep_nobody_and_callers_that_stay_keep_the_whole_chain() {
    let home = idle_home(&["third"]);
    for (name, callee) in [("lead", "second"), ("second", "third"), ("x", "y"), ("y", "x")] {
        agent_at(&home, &format!(".claude/agents/{name}.md"), name, &format!("tools: Task({callee})\n"));
    }
    call(&home, "shop", "lead", 0);
    assert_eq!(verdicts(&home), ["lead refine", "second needed", "third needed", "x remove", "y remove"]);
}

#[cfg(unix)]
#[test]
fn a_transcript_that_cannot_be_read_holds_everything_back() {
    let home = idle_home(&["idle"]);
    // Permissions would not stop root, but a link to itself does.
    home.write(".claude/agentctl/config.toml", "other_claude_dirs = ['work']\n");
    link(&home, "work/projects", "projects");
    assert_mentions(&home.run(&["prune", "--apply", "--yes"]).exits(0).stderr, &["work/projects"]);
    assert_eq!(verdicts(&home), ["idle too-early"]);
    fs::remove_file(home.path("work/projects")).unwrap();
    assert_eq!(verdicts(&home), ["idle remove"]);
}

#[test]
fn a_copy_in_the_project_takes_no_earlier_use_from_the_original() {
    for (copied_days_ago, original) in [(1, "busy refine"), (5, "busy too-early")] {
        let home = idle_home(&["busy"]);
        call(&home, "shop", "busy", 3);
        set_age(&home, &agent_at(&home, "shop/.claude/agents/busy.md", "busy", ""), copied_days_ago);
        let mut all = review(&home, &["scope", "name", "verdict"]);
        all.retain(|row| row.starts_with("user"));
        assert_eq!(all, [format!("user {original}")]);
    }
}

#[test]
fn a_session_with_a_damaged_line_proves_nothing() {
    let home = idle_home(&["idle"]);
    assert_eq!(verdicts(&home), ["idle remove"]);
    let transcript = home.save(&home.session("idle3", 0));
    crate::common::append(&transcript, "{\"type\": \"assist\n");
    assert_eq!(review(&home, &["name", "verdict", "sessions_on_offer_since_use"]), ["idle too-early 9"]);
    std::fs::remove_file(transcript).unwrap();
    assert_eq!(verdicts(&home), ["idle too-early"]);
}

#[test]
fn a_line_that_is_still_being_written_is_no_damage() {
    let home = idle_home(&["idle"]);
    crate::common::append(&home.path(".claude/projects/shop/idle3.jsonl"), "{\"type\": \"assist");
    assert_eq!(verdicts(&home), ["idle remove"]);
}
