//! `lint`.

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, rows, run_in, user_agents};
use crate::support::Home;

fn problems(home: &Home, folder: &str, paths: &[&str]) -> Vec<String> {
    let ran = run_in(home, folder, &[&["lint", "--json"], paths].concat());
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    rows(home, &report["problems"], &["path", "rule"])
}

#[cfg(unix)]
#[test]
fn each_rule_gives_the_file_the_line_and_the_fix() {
    let home = Home::new();
    let write = |stem: &str, text: &[u8]| home.write(&format!("team/{stem}.md"), text);
    for (stem, yaml) in [
        ("bad-name", "name: kit:a\ndescription: d"),
        ("bad-yaml", "name: a\ndescription: one\n  more: two"),
        ("built-in", "name: Plan\ndescription: d"),
        ("cut-dashes", "name: b\ndescription: Fast --- and safe"),
        ("cut-hash", "name: c\ndescription: Our #1 pick"),
        ("hard-space", "name:\u{a0}a\ndescription:\u{a0}d"),
        ("key", "name: e\ndescription: d\ncolour: red"),
        ("long", &format!("name: f\ndescription: {}", "x".repeat(1501))),
        ("model", "name: g\ndescription: d\nmodel: sonet"),
        ("no-description", "name: h"),
        ("no-name", "description: d"),
        ("tools-none", "name: i\ndescription: d\ntools: git, docker"),
        ("tools-some", "name: j\ndescription: d\ntools: Read, Grpe"),
        ("twin-1", "name: twin\ndescription: d"),
        ("twin-2", "name: twin\ndescription: d"),
    ] {
        write(stem, format!("---\n{yaml}\n---\n").as_bytes());
    }
    let whole = "---\nname: a\ndescription: d\n---\n";
    write("late", format!("\n{whole}").as_bytes());
    write("old-mac", whole.replace('\n', "\r").as_bytes());
    write("utf16", &format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    write("unclosed", b"---\nname: a\ndescription: d\n");
    write("notes", b"# Notes\n");
    write("binary", &[0, 1, 2]);
    write("huge", &vec![b'x'; (1 << 20) + 1]);
    link(&home, "team/dangling.md", "nowhere");
    link(&home, "team/loop", ".");
    insta::assert_snapshot!(home.run(&["lint", "team"]));
}

#[test]
fn what_claude_code_accepts_and_documentation_pass() {
    let home = Home::new();
    home.write("team/a.md", "\u{feff}---\r\nname: a\r\ndescription: When: browser tests fail\r\n---\r\n");
    agent_at(
        &home,
        "team/b.md",
        "schema-migration",
        "model: claude-sonnet-4-5\ntools: Bash(git log:*) mcp__db__query\n",
    );
    home.write("team/README.md", "---\nname: Our agents\n---\n");
    home.write("team/README_CN.md", "# 说明\n");
    assert_eq!(home.ok(&["lint", "team", "--fail-on", "note"]), "2 agents loaded: no problems.\n");
}

#[test]
fn a_broken_agent_with_a_name_like_documentation_is_still_an_error() {
    let home = Home::new();
    home.write("team/changelog.md", "---\nname: changelog\n---\n");
    home.write("team/readme_writer.md", "---\ndescription: d\n---\n");
    assert_eq!(
        problems(&home, "", &["team"]),
        ["team/changelog.md missing-description", "team/readme_writer.md missing-name"]
    );
}

#[test]
fn the_exit_status_follows_the_severity_asked_for() {
    let home = Home::new();
    agent_at(&home, "a.md", "a", "model: sonet\n");
    home.run(&["lint", "a.md"]).exits(0);
    home.run(&["lint", "a.md", "--fail-on", "warning"]).exits(1);
    home.run(&["lint", "a.md", "typo.md"]).exits(2);
    assert!(!home.path(".claude/agentctl/history.db").exists());
}

#[test]
fn without_paths_it_checks_what_loads_here_and_finds_shadowing() {
    let home = Home::new();
    user_agents(&home, &["tester"]);
    agent_at(&home, "shop/.claude/agents/a.md", "tester", "model: sonet\n");
    assert_eq!(problems(&home, "", &[]), [""; 0]);
    assert_eq!(
        problems(&home, "shop", &[]),
        [".claude/agents/tester.md shadowed", "shop/.claude/agents/a.md unknown-model"]
    );
}

#[test]
fn in_a_worktree_it_checks_the_worktrees_own_files() {
    let home = Home::new();
    agent_at(&home, "shop/.claude/agents/a.md", "a", "");
    home.write("fix/.git", "gitdir: ../shop/.git/worktrees/fix\n");
    home.write("fix/.claude/agents/a.md", "---\nname: a\n---\n");
    assert_eq!(problems(&home, "fix", &[]), ["fix/.claude/agents/a.md missing-description"]);
}

#[test]
fn in_a_repository_only_agents_folders_count_and_each_on_its_own() {
    for repository in ["collection", "agents"] {
        let home = Home::new();
        home.write(&format!("{repository}/.git/HEAD"), "");
        home.write(&format!("{repository}/one/commands/ship.md"), "---\ndescription: Ships.\n---\n");
        for path in ["one/agents/a.md", "two/agents/a.md", "two/agents/b.md"] {
            agent_at(&home, &format!("{repository}/{path}"), "same", "");
        }
        assert_eq!(
            problems(&home, repository, &["."]),
            [format!("{repository}/two/agents/b.md duplicate-name")]
        );
    }
}

#[test]
fn a_note_that_repeats_is_folded_in_text_but_not_in_json() {
    let home = Home::new();
    for number in 0..8 {
        agent_at(&home, &format!("team/{number}.md"), &format!("a{number}"), "emoji: x\n");
    }
    assert!(home.ok(&["lint", "team"]).contains("3 more notes [unknown-key] not shown"));
    assert_eq!(problems(&home, "", &["team"]).len(), 8);
}

#[test]
fn tools_keys_and_models_are_those_of_todays_client() {
    let home = Home::new();
    for (name, more) in [
        ("empty", "tools: []\n"),
        ("retired", "tools: LS, MultiEdit\n"),
        ("partly", "tools: Read, LS\n"),
        (
            "current",
            "tools: ListAgents\nomitClaudeMd: true\nmodel: arn:aws:bedrock:eu-west-1:1:application-inference-profile/x\n",
        ),
    ] {
        agent_at(&home, &format!("team/{name}.md"), name, more);
    }
    assert_eq!(
        problems(&home, "", &["team"]),
        ["team/empty.md no-real-tool", "team/partly.md unknown-tool", "team/retired.md no-real-tool"]
    );
}

#[test]
fn a_plugins_files_follow_the_plugin_rules() {
    let home = Home::new();
    home.write("kit/.claude-plugin/plugin.json", "{}");
    home.write("kit/agents/bare.md", "Work.\n");
    home.write("kit/agents/nameless.md", "---\ndescription: d\n---\n");
    home.write("kit/agents/silent.md", "---\nname: silent\n---\n");
    agent_at(&home, "kit/agents/a.md", "Plan", "permissionMode: plan\n");
    agent_at(&home, "kit/agents/sub/a.md", "Plan", "");
    assert_eq!(
        problems(&home, "", &["kit"]),
        [
            "kit/agents/a.md ignored-in-plugin",
            "kit/agents/bare.md no-frontmatter",
            "kit/agents/silent.md missing-description"
        ]
    );
    assert!(home.ok(&["lint", "kit"]).contains("5 agents loaded"));
}

#[test]
fn a_skill_or_command_is_read_as_one() {
    let home = Home::new();
    home.skill(".claude/skills/sound", "description: Drafts the weekly menu.");
    home.write(".claude/skills/sound/agents/notes.md", "---\ndescription: Material.\n---\n");
    home.write(".claude/commands/plain.md", "Do it.\n");
    assert_eq!(home.ok(&["lint", ".claude", "--fail-on", "note"]), "2 skills loaded: no problems.\n");

    home.skill(".claude/skills/torn", "description: one\n  more: two");
    home.write("shop/.claude/commands/late.md", "\n---\ndescription: d\n---\n");
    assert_eq!(
        problems(&home, "shop", &[]),
        [".claude/skills/torn/SKILL.md invalid-yaml", "shop/.claude/commands/late.md frontmatter-not-first"]
    );
}

#[test]
fn it_warns_of_how_a_file_was_typed_or_saved() {
    let home = Home::new();
    home.write("team/colons.md", "---\nname：a\ndescription：d\n---\n");
    home.write("team/dash.md", "—\nname: b\ndescription: d\n—\n");
    home.write("team/latin.md", b"---\nname: c\ndescription: Orders at the caf\xe9 downstairs\n---\n");
    home.skill("team/skills/tight", "description:Drafts the menu.");
    home.skill("team/skills/wide", "description: 用途：起草菜单");
    let mut found = problems(&home, "", &["team"]);
    found.retain(|problem| !problem.ends_with("description-vague"));
    assert_eq!(
        found,
        [
            "team/colons.md frontmatter-mistyped",
            "team/dash.md frontmatter-mistyped",
            "team/latin.md not-utf8",
            "team/skills/tight/SKILL.md frontmatter-mistyped"
        ]
    );
}
