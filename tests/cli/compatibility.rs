//! What a release stored must open whole in every later one. The fixtures are never rewritten.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Home, clock, json_lines};

const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/data-v1");
const V2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/data-v2");
const V3: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/data-v3");
const V4: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/data-v4");
const DATA: &str = ".claude/agentctl";

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target)
        } else {
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap()
        }
    }
}

/// A home with the data folder, less one file, and none of the transcripts that it was made from.
fn restored_from_backup(fixture: &str, without: Option<&str>) -> Home {
    let mut home = Home::new();
    let made = if [V3, V4].contains(&fixture) { "2026-12-31T12:00:00Z" } else { "2026-06-15T12:00:00Z" };
    home.now = clock::parse(made).unwrap();
    copy(fixture.as_ref(), &home.path(DATA));
    without.into_iter().for_each(|file| fs::remove_file(home.path(DATA).join(file)).unwrap());
    home
}

pub fn with_version_3() -> Home {
    restored_from_backup(V3, None)
}

pub fn with_version_2() -> Home {
    restored_from_backup(V2, None)
}

#[test]
fn version_1_keeps_every_field_of_every_invocation() {
    let stored = json_lines(&fs::read_to_string(Path::new(V1).join("agent-invocations.jsonl")).unwrap());
    assert_eq!(stored.len(), 21);
    for without in [None, Some("history.db"), Some("agent-invocations.jsonl")] {
        let home = restored_from_backup(V1, without);
        let read = home.synced();
        assert_eq!(read.len(), stored.len(), "without {without:?}");
        for old in &stored {
            let new = read.iter().find(|new| new["tool_use_id"] == old["tool_use_id"]).unwrap();
            for (key, value) in old.as_object().unwrap() {
                assert_eq!(new[key], *value, "`{key}` without {without:?}");
            }
        }
        assert!(!home.path(DATA).join("history.db.damaged-1").exists());
    }
}

const V1_GITIGNORE: &str = "\
# Written by agentctl. What you decided (config.toml, keep.toml, archive/) is not hidden.
/agent-invocations.jsonl*
/history.db*
/reports/
/dashboard.html
/*.log
/lock
.agentctl-partial-*
";

#[cfg(unix)]
#[test]
fn git_sees_only_decisions_in_a_new_or_upgraded_data_folder() {
    let upgraded = restored_from_backup(V1, None);
    upgraded.write(".claude/agentctl/.gitignore", V1_GITIGNORE);
    let new = restored_from_backup(V1, Some("history.db"));
    for home in [upgraded, new] {
        home.ok(&["dashboard", "--anonymous"]);
        for file in ["extension-uses.jsonl", "meters/a", "bin/agentctl", "change.lock"] {
            home.write(&format!("{DATA}/{file}"), "");
        }
        let git =
            |args: &[&str]| home.command("git").current_dir(home.path(DATA)).args(args).output().unwrap();
        assert!(git(&["init", "-q"]).status.success());
        let seen = String::from_utf8(git(&["status", "--porcelain"]).stdout).unwrap();
        assert_eq!(seen, "?? .gitignore\n?? archive/\n?? config.toml\n?? keep.toml\n");
    }
}

#[test]
fn an_upgrade_leaves_an_edited_or_deleted_gitignore() {
    for before in [Some(V1_GITIGNORE.replace("/reports/\n", "")), None] {
        let home = restored_from_backup(V1, None);
        if let Some(text) = &before {
            home.write(".claude/agentctl/.gitignore", text);
        }
        home.ok(&["sync"]);
        assert_eq!(fs::read_to_string(home.path(DATA).join(".gitignore")).ok(), before);
    }
}

#[test]
fn version_1_keeps_its_facts_for_repricing() {
    let home = restored_from_backup(V1, None);
    let models = ["claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-4-5"];
    home.write(
        ".claude/agentctl/config.toml",
        models
            .map(|model| format!("prices.{model} = {{ input = 0, output = 0, cache_read = 0 }}\n"))
            .concat(),
    );
    let costs: Vec<Value> = home
        .synced()
        .iter()
        .filter(|run| run["source"] == "transcript")
        .map(|run| run["cost_usd"].clone())
        .collect();
    assert_eq!(costs, vec![json!(0.0); 19]);
}

#[test]
fn version_1_keeps_summaries_evidence_and_decisions() {
    let home = restored_from_backup(V1, None);
    assert_eq!(home.json(&["sessions", "--since", "all"])["sessions"].as_array().unwrap().len(), 3);
    home.ok(&["restore", "game-designer"]);
    assert!(home.read(".claude/agents/game-designer.md").contains("name: game-designer"));
    home.define("tax-report-helper");
    let agents = home.json(&["prune"])["agents"].clone();
    let verdicts: Vec<Value> = agents
        .as_array()
        .unwrap()
        .iter()
        .map(|own| json!([own["name"], own["verdict"], own["sessions_on_offer"]]))
        .collect();
    assert_eq!(verdicts, [json!(["game-designer", "remove", 3]), json!(["tax-report-helper", "kept", 3])]);
}

#[test]
fn later_versions_keep_every_field_of_both_ledgers() {
    keeps_both_ledgers(V2, 19, 7);
    keeps_both_ledgers(V3, 20, 4);
    keeps_both_ledgers(V4, 20, 7);
}

fn keeps_both_ledgers(fixture: &str, runs: usize, uses: usize) {
    let ledgers = [("agent-invocations.jsonl", "tool_use_id", runs), ("extension-uses.jsonl", "id", uses)];
    for without in [None, Some("history.db"), Some(ledgers[0].0), Some(ledgers[1].0)] {
        let home = restored_from_backup(fixture, without);
        home.ok(&["sync"]);
        for (ledger, id, count) in ledgers {
            let stored = json_lines(&fs::read_to_string(Path::new(fixture).join(ledger)).unwrap());
            let read = json_lines(&home.read(&format!("{DATA}/{ledger}")));
            assert_eq!((stored.len(), read.len()), (count, count), "{ledger} without {without:?}");
            for old in &stored {
                let new = read.iter().find(|new| new[id] == old[id]).unwrap();
                for (key, value) in old.as_object().unwrap() {
                    assert_eq!(new[key], *value, "`{key}` without {without:?}");
                }
            }
        }
        assert!(!home.path(DATA).join("history.db.damaged-1").exists());
    }
}

#[test]
fn version_2_keeps_spend_offers_and_decisions() {
    let home = restored_from_backup(V2, None);
    let cost = home.json(&["cost", "all"]);
    assert_eq!([&cost["total_usd"], &cost["subagents_usd"]], [&json!(4.7934565), &json!(2.9950839)]);
    assert_eq!(home.json(&["sessions", "--since", "all"])["sessions"].as_array().unwrap().len(), 3);

    for skill in ["slide-decks", "spreadsheet-models"] {
        home.write(&format!(".claude/skills/{skill}/SKILL.md"), "---\ndescription: Makes files.\n---\n");
    }
    let skills = home.json(&["prune", "--kind", "skill"])["extensions"].clone();
    let mut verdicts = crate::common::columns(skills.as_array().unwrap(), "name verdict sessions_on_offer");
    verdicts.sort();
    assert_eq!(verdicts, ["slide-decks kept 3", "spreadsheet-models remove 3"]);

    let switched = json!({"skillOverrides": {"standup-notes": "off"}, "deniedMcpServers": [{"serverName": "design-files"}]});
    home.write(".claude/settings.json", switched.to_string());
    home.ok(&["enable", "--all"]);
    assert_eq!(home.read(".claude/settings.json"), "{}");
    home.ok(&["restore", "game-designer"]);
    assert!(home.read(".claude/agents/game-designer.md").contains("name: game-designer"));
}

#[test]
fn version_3_keeps_the_bill_the_start_up_and_the_journal() {
    let home = restored_from_backup(V3, None);
    // Another price list has the bill worked out again from the stored requests.
    for prices in ["", "prices.unused = { input = 1, output = 1 }"] {
        home.write(&format!("{DATA}/config.toml"), prices);
        let cost = home.json(&["cost", "all"]);
        assert_eq!(
            [&cost["total_usd"], &cost["parts"][5]["cost_usd"]],
            [&json!(10.5440932), &json!(3.2908464)]
        );
    }
    let context = home.json(&["context", "all"]);
    assert_eq!([&context["startup"]["tokens"], &context["hooks"][0]["runs"]], [&json!(24003), &json!(12)]);

    home.write(".claude/settings.json", r#"{"skillOverrides": {"standup-notes": "off"}}"#);
    home.ok(&["restore", "--last"]);
    assert!(home.read(".claude/agents/game-designer.md").contains("name: game-designer"));
    home.ok(&["restore", "--last"]);
    assert!(!home.read(".claude/settings.json").contains("standup-notes"));
}

#[test]
fn version_4_keeps_limits_problems_and_listings() {
    let home = restored_from_backup(V4, None);
    // Another price list has the bill worked out again from the stored requests.
    for prices in ["", "prices.unused = { input = 1, output = 1 }"] {
        home.write(&format!("{DATA}/config.toml"), prices);
        let cost = home.json(&["cost", "all"]);
        assert_eq!([&cost["total_usd"], &cost["limits"][0]["total_usd"]], [11.0006694, 3.57676315]);
    }
    home.define("debugger");
    let shown = home.json(&["show", "debugger"]);
    assert_eq!([&shown["problems"][0]["subject"], &shown["sessions_on_offer"]], [&json!("psql"), &json!(3)]);
    assert_eq!(home.json(&["context", "all"])["startup"]["tokens"], 24003);
}
