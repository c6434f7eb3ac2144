//! Uses that no plain call in the session's own folder shows. None of them may look idle.

use std::fs;

use serde_json::{Value, json};

use crate::agents::{agent_at, call, idle_home, review, rows, set_age, unused, verdicts};
use crate::support::Home;
use crate::support::clock::HOUR;
use crate::support::compose::{self, Script};
use crate::switches::{lived_in, session, would_go_in};

fn verdict_of(home: &Home, name: &str) -> Vec<String> {
    let review = home.json(&["prune", "--kind", "all"]);
    let mut all = review["extensions"].as_array().unwrap().clone();
    all.retain(|item| item["name"] == name);
    rows(home, &all.into(), &["verdict"])
}

#[test]
fn an_agent_file_that_is_included_by_its_path_is_needed() {
    for (file, text) in [
        (".claude/commands/audit.md", "Act as @~/.claude/agents/team/security.md"),
        (".claude/CLAUDE.md", "@agents/team/security.md"),
        (".claude/agents/lead.md", "---\nname: lead\ndescription: Leads.\n---\nRead agents/team/security.md"),
    ] {
        let home = idle_home(&[]);
        agent_at(&home, ".claude/agents/team/security.md", "auditor", "color: agents/team/security.md\n");
        assert_eq!(verdicts(&home), ["auditor remove"]);
        home.write(file, text);
        assert_eq!(verdicts(&home)[0], "auditor needed", "{file}");
    }
}

#[test]
fn a_plugin_whose_script_the_settings_run_is_needed() {
    for script in ["~/plugins/idle/line.sh", "~/.claude/plugins/cache/market/idle/1.0/line.sh"] {
        let home = lived_in();
        assert_eq!(verdict_of(&home, "idle@market"), ["remove"]);
        let mut settings: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
        settings["statusLine"] = json!({"type": "command", "command": script});
        home.write(".claude/settings.json", settings.to_string());
        assert_eq!(verdict_of(&home, "idle@market"), ["needed"], "{script}");
    }
}

#[test]
fn a_skill_that_is_called_with_its_folder_is_used() {
    let home = lived_in();
    home.skill("shop/.claude/skills/deploy", "description: Ships it all.");
    let folder = home.skill("shop/apps/web/.claude/skills/deploy", "description: Ships the site.");
    call(&home, "shop/apps/web", "busy", 0);
    let mut main = session(&home, "shop", 2 * HOUR, &[]);
    main.call_skill("apps/web:deploy", Some(&folder));
    home.save(&main);
    assert_eq!(verdict_of(&home, "deploy"), ["active", "hold"]);
}

#[test]
fn a_skill_that_the_shell_prints_or_the_person_attaches_is_used() {
    let bash = |command: &'static str| {
        move |main: &mut Script| {
            let call = main.call("Bash", json!({"command": command}));
            main.result(&call, "Body.");
        }
    };
    let verdict_after = |act: &dyn Fn(&mut Script)| {
        let home = lived_in();
        let mut main = session(&home, "shop", 2 * HOUR, &[]);
        act(&mut main);
        home.save(&main);
        verdict_of(&home, "rare")
    };
    for command in [
        "ls && head -50 ~/.claude/skills/rare/SKILL.md | wc",
        "cat skills/first/SKILL.md skills/rare/SKILL.md; ls",
        "sed -n '1,20p;30p' skills/rare/SKILL.md",
        "cd ~/.claude/skills/rare/ && cat SKILL.md",
    ] {
        assert_eq!(verdict_after(&bash(command)), ["active"], "{command}");
    }
    let typed = "<bash-input>cat .claude/skills/rare/SKILL.md</bash-input>";
    assert_eq!(verdict_after(&|main| _ = main.prompt(typed)), ["active"]);
    let file = json!({"type": "file", "filename": "/h/.claude/skills/rare/SKILL.md"});
    assert_eq!(verdict_after(&|main| main.attach(file.clone())), ["active"]);
    assert_eq!(verdict_after(&bash("cat new.md > ~/.claude/skills/rare/SKILL.md")), ["hold"]);
    assert_eq!(verdict_after(&bash("cat notes.md; git add skills/rare/SKILL.md")), ["hold"]);
}

#[test]
fn a_session_that_goes_on_in_another_project_uses_things_there() {
    let home = lived_in();
    let mut main = session(&home, "shop", 2 * HOUR, &[]);
    let opening = main.records.len();
    home.delegate(&mut main, "spare");
    main.call_skill("rare", Some(&home.path(".claude/skills/rare").to_string_lossy()));
    for record in &mut main.records[opening..] {
        record["cwd"] = json!(home.path("blog"));
    }
    home.save(&main);
    let going = would_go_in(&home, "blog");
    assert_eq!(["busy", "spare", "rare"].map(|name| going.contains(&name.into())), [true, false, false]);
}

#[test]
fn a_worktree_that_lacks_the_projects_agent_runs_the_users() {
    let home = idle_home(&["tester"]);
    fs::create_dir_all(home.path("shop/.git/worktrees/old")).unwrap();
    agent_at(&home, "shop/.claude/agents/tester.md", "tester", "");
    home.write("old/.git", "gitdir: ../shop/.git/worktrees/old\n");
    fs::create_dir_all(home.path("old/.claude/agents")).unwrap();
    call(&home, "old", "tester", 0);
    assert_eq!(unused(&home), [""; 0]);

    fs::remove_dir_all(home.path("old")).unwrap();
    assert_eq!(review(&home, &["scope", "verdict"]), ["project refine", "user hold"]);
}

#[test]
fn a_use_in_one_worktree_counts_for_the_same_file_in_the_others() {
    for git in ["p/.bare", "p/.git"] {
        let home = Home::new();
        for worktree in ["main", "feature"] {
            home.write(&format!("{worktree}/.git"), format!("gitdir: ../{git}/worktrees/{worktree}\n"));
            agent_at(&home, &format!("{worktree}/.claude/agents/tester.md"), "tester", "");
            call(&home, worktree, "Explore", 0);
        }
        agent_at(&home, "blog/.claude/agents/tester.md", "tester", "");
        call(&home, "blog", "Explore", 0);
        call(&home, "feature", "tester", 0);
        assert_eq!(unused(&home), ["blog/.claude/agents/tester.md"], "{git}");
    }
}

#[test]
fn agents_of_a_session_that_is_not_saved_are_used() {
    let home = idle_home(&["called", "idle", "lead"]);
    let meta = home
        .write(".claude/projects/shop/s/subagents/agent-a1.meta.json", compose::meta("called", Some("t1")));
    set_age(&home, &meta, 1);
    let event =
        json!({"session_id": "s", "hook_event_name": "Stop", "agent_type": "lead", "cwd": home.path("shop")});
    home.feed(&["hook"], event.to_string()).exits(0);
    assert_eq!(verdicts(&home), ["called active", "idle remove", "lead active"]);
}

#[test]
fn a_name_with_a_slash_is_no_path() {
    let home = idle_home(&[]);
    agent_at(&home, ".claude/agents/index.md", "LSP/Index Engineer", "");
    agent_at(&home, ".claude/agents/lead.md", "lead", "color: Ask the LSP/Index Engineer\n");
    assert_eq!(verdicts(&home), ["LSP/Index Engineer remove", "lead remove"]);
}
