//! The verdicts of `prune`, and `keep`.

use std::fs;

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{
    agent_at, call, idle_home, idle_sessions, plugins, review, set_age, user_agents, verdicts,
};
use crate::support::Home;
use crate::support::clock::DAY;

const KEEP: &str = ".claude/agentctl/keep.toml";

#[test]
fn the_review_groups_every_verdict_with_its_evidence() {
    let home = idle_home(&["b", "c", "d", "e", "rare", "seasonal", "idle", "yearly", "named", "new"]);
    agent_at(&home, ".claude/agents/a.md", "a", "tools: Read, Write\n");
    for name in ["a", "b", "c", "d", "e"] {
        call(&home, "shop", name, 1);
        call(&home, "shop", name, 2);
    }
    call(&home, "shop", "rare", 3);
    call(&home, "shop", "seasonal", 20);
    set_age(&home, &home.path(".claude/agents/new.md"), 1);
    home.write(".claude/agents/typo.md", "---\nname: typo\n---\n");
    home.write(".claude/CLAUDE.md", "# Rules\nAsk named first.\n");
    home.ok(&["keep", "yearly", "--reason", "Year end", "--until", "2027-01-31"]);
    insta::assert_snapshot!(home.run(&["prune"]));
    assert!(!home.path(".claude/agentctl/archive").exists());
}

#[test]
fn listings_say_what_was_on_offer_whatever_the_files_age() {
    let home = Home::new();
    user_agents(&home, &["unlisted"]);
    set_age(&home, &home.define("listed"), 0);
    idle_sessions(&home, Some(&["listed"]));
    assert_eq!(
        review(&home, &["name", "verdict", "days_on_offer", "sessions_on_offer"]),
        ["listed remove 18 10", "unlisted too-early 0 0"]
    );
}

#[test]
fn without_listings_scope_and_the_files_age_decide() {
    let home = idle_home(&["old"]);
    set_age(&home, &home.define("recent"), 5);
    agent_at(&home, "blog/.claude/agents/a.md", "elsewhere", "");
    call(&home, "blog", "Explore", 10);
    assert_eq!(
        review(&home, &["name", "verdict", "sessions_on_offer"]),
        ["elsewhere too-early 1", "old remove 11", "recent too-early 3"]
    );
}

#[test]
fn time_without_sessions_is_no_evidence() {
    let mut home = Home::new();
    set_age(&home, &home.define("recent"), 5);
    idle_sessions(&home, None);
    home.now += 90 * DAY;
    assert_eq!(review(&home, &["verdict", "days_on_offer"]), ["too-early 4"]);
}

#[test]
fn evidence_outlives_the_transcripts_and_an_edit() {
    let home = idle_home(&["idle", "used"]);
    call(&home, "shop", "used", 20);
    let before = review(&home, &["name", "verdict", "reason"]);
    fs::remove_dir_all(home.path(".claude/projects")).unwrap();
    set_age(&home, &home.path(".claude/agents/idle.md"), 0);
    assert_eq!(review(&home, &["name", "verdict", "reason"]), before);
    assert_eq!(verdicts(&home), ["idle remove", "used hold"]);
}

#[test]
fn the_limits_come_from_the_config() {
    let home = idle_home(&["idle", "used"]);
    call(&home, "shop", "used", 10);
    for (limit, want) in [
        ("min_days = 19", ["idle too-early", "used hold"]),
        ("min_sessions = 12", ["idle too-early", "used hold"]),
        ("active_days = 11", ["idle remove", "used refine"]),
        ("hold_days = 9", ["idle remove", "used too-early"]),
        ("hold_days = 9\nmin_days = 8\nmin_sessions = 5", ["idle remove", "used remove"]),
    ] {
        home.write(".claude/agentctl/config.toml", format!("[prune]\n{limit}\n"));
        assert_eq!(verdicts(&home), want, "{limit}");
    }
}

#[test]
fn an_agent_is_needed_wherever_something_names_it() {
    let places = [
        ".claude/settings.json",
        ".claude/skills/ship/SKILL.md",
        ".claude/commands/ship.md",
        ".claude/workflows/ship.js",
        ".claude/hooks/stop.sh",
        ".claude/imported.md",
        "notes/imported-in-turn.md",
        "managed/CLAUDE.md",
        "CLAUDE.md",
        "shop/CLAUDE.md",
        "shop/.claude/commands/ship.md",
    ];
    let home = idle_home(&["agent"]);
    home.write(".claude/CLAUDE.md", "See @imported.md.\n");
    let mut want = vec!["agent remove never used".to_owned()];
    for (name, place) in ('a'..).map(|letter| format!("agent-{letter}")).zip(places) {
        user_agents(&home, &[&name]);
        home.write(place, format!("\"Ask {name}. @~/notes/imported-in-turn.md \""));
        want.push(format!("{name} needed named in ~/{place}:1"));
    }
    let found = review(&home, &["name", "verdict", "reason"]);
    assert_eq!(found.iter().map(|row| row.split(';').next().unwrap()).collect::<Vec<_>>(), want);
}

#[test]
fn only_the_tools_of_an_agent_that_stays_make_another_needed() {
    let home = idle_home(&["first", "second", "third"]);
    agent_at(&home, ".claude/agents/lead.md", "lead", "tools:  [Read, Agent(first, second)]\n");
    agent_at(&home, ".claude/agents/gone.md", "gone", "tools: Agent(third)\n");
    call(&home, "shop", "lead", 0);
    assert_eq!(
        verdicts(&home),
        ["first needed", "gone remove", "lead refine", "second needed", "third remove"]
    );
}

#[cfg(unix)]
#[test]
fn the_target_of_a_projects_link_is_needed() {
    let home = idle_home(&["shared"]);
    link(&home, "blog/.claude/agents/shared.md", home.path(".claude/agents/shared.md"));
    call(&home, "blog", "Explore", 0);
    assert_eq!(
        review(&home, &["scope", "verdict", "reason"])[1],
        "user needed linked from ~/blog/.claude/agents/shared.md"
    );
}

#[cfg(unix)]
#[test]
fn notes_tell_of_git_shadowing_and_what_removal_uncovers() {
    let home = idle_home(&["tester", "Plan"]);
    agent_at(&home, "shop/.claude/agents/tester.md", "tester", "");
    for args in [["init", "-q"], ["add", "."]] {
        assert!(home.command("git").current_dir(home.path("shop")).args(args).status().unwrap().success());
    }
    insta::assert_snapshot!(home.run(&["prune"]));
}

#[cfg(unix)]
#[test]
fn only_a_command_that_prints_notes_asks_git() {
    use std::os::unix::fs::PermissionsExt;

    let home = idle_home(&["tester"]);
    let git = home.write("bin/git", "#!/bin/sh\ncase \"$*\" in *ls-files*) touch \"$HOME/asked\";; esac\n");
    fs::set_permissions(git, fs::Permissions::from_mode(0o755)).unwrap();
    for command in ["status", "context", "dashboard", "daily"] {
        home.ok(&[command]);
    }
    assert!(!home.path("asked").exists());
    home.ok(&["show", "tester"]);
    assert!(home.path("asked").exists());
}

#[test]
fn a_plugin_is_suggested_for_disabling_only_when_all_its_agents_are_idle() {
    let home = idle_home(&[]);
    for (plugin, name) in [("kit", "one"), ("kit", "two"), ("busy", "used"), ("busy", "spare")] {
        agent_at(&home, &format!("plugins/{plugin}/agents/{name}.md"), name, "");
    }
    home.write("plugins/kit/skills/draw/SKILL.md", "Draws.\n");
    home.write("plugins/kit/.mcp.json", "{}");
    plugins(&home, &["kit", "busy"]);
    call(&home, "shop", "busy:used", 0);
    insta::assert_snapshot!(home.run(&["prune"]));
}

#[test]
fn a_named_review_does_not_advise_a_bare_apply() {
    let home = idle_home(&["one", "two"]);
    let text = home.ok(&["prune", "one"]);
    assert!(text.starts_with("Add --apply to archive what you named, whatever its verdict.\n"), "{text}");
    assert!(!text.contains("two"), "{text}");
}

#[test]
fn a_keep_lasts_through_its_last_day() {
    let mut home = idle_home(&["tax"]);
    assert_eq!(
        home.ok(&["keep", "tax", "--reason", "Year end", "--until", "2d"]),
        "Keeping tax until 2026-06-17.\n"
    );
    home.now += 2 * DAY;
    assert_eq!(verdicts(&home), ["tax kept"]);
    home.now += DAY;
    assert_eq!(verdicts(&home), ["tax remove"]);
    assert!(home.ok(&["keep"]).contains("2026-06-17 (expired)  Year end"));
}

#[test]
fn forgetting_by_path_leaves_a_namesake_kept() {
    let home = idle_home(&["tax"]);
    agent_at(&home, "shop/.claude/agents/tax.md", "tax", "");
    for path in [".claude/agents/tax.md", "shop/.claude/agents/tax.md"] {
        home.ok(&["keep", path, "--reason", "Year end"]);
    }
    home.ok(&["keep", "shop/.claude/agents/tax.md", "--forget"]);
    assert_eq!(review(&home, &["scope", "verdict"]), ["project remove", "user kept"]);
    home.ok(&["keep", "tax", "--forget"]);
    assert_eq!(home.ok(&["keep"]), "No agent is being kept.\n");
}

#[test]
fn keeping_again_replaces_the_entry_and_spares_comments() {
    for ending in ["\n", "\r\n", "\r"] {
        let home = Home::new();
        user_agents(&home, &["tax"]);
        let text = "version = 1\n\n# Ask Sam.\n[[keep]]\nname = \"tax\"\nreason = \"Old\"\nfolder = \"~/.claude/agents\"\n";
        home.write(KEEP, text.replace('\n', ending));
        home.ok(&["keep", "tax", "--reason", "New"]);
        let saved = text.replace("reason = \"Old", "kind = \"agent\"\nreason = \"New");
        assert_eq!(home.read(KEEP), if ending == "\r\n" { saved.replace('\n', ending) } else { saved });
    }
}

#[test]
fn keep_refuses_what_it_cannot_honour() {
    let home = Home::new();
    user_agents(&home, &["tax"]);
    for (args, cause) in [
        (&["tax"][..], "needs a reason"),
        (&["tax", "--forget"], "is not being kept"),
        (&["taxx", "--reason", "r"], "did you mean `tax`"),
        (&["tax", "--reason", "r", "--until", "2020-01-01"], "has passed"),
        (&["tax", "--reason", "r", "--until", "01/02/2030"], "is not a date"),
    ] {
        let ran = home.run(&[&["keep"], args].concat()).exits(2);
        assert!(ran.stderr.contains(cause), "{ran}");
    }
    assert!(!home.path(KEEP).exists());
}

#[test]
fn a_keep_list_with_a_typo_stops_the_pruning() {
    let home = idle_home(&["tax"]);
    home.write(KEEP, "[[keep]]\nnmae = \"tax\"\n");
    assert!(home.run(&["prune", "--apply", "--yes"]).exits(2).stderr.contains("keep.toml:2"));
    assert!(home.path(".claude/agents/tax.md").exists());
}

#[test]
fn the_keep_list_prints_as_json() {
    let home = Home::new();
    home.define("pet");
    home.ok(&["keep", "pet", "--reason", "Mine"]);
    let kept = &home.json(&["keep"])["agents"][0];
    assert_eq!([&kept["name"], &kept["reason"]], ["pet", "Mine"]);
}

#[test]
fn two_files_with_one_name_are_told_apart_by_their_paths() {
    let home = Home::new();
    home.define("twin");
    home.write(".claude/agents/copy.md", home.read(".claude/agents/twin.md"));
    let review = home.ok(&["prune"]);
    assert!(review.contains("agents/copy.md") && review.contains("agents/twin.md"), "{review}");
}
