//! `prune --apply` and `restore`.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde_json::json;

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, call, idle_sessions, plugins, rows, set_age, user_agents};
use crate::support::{Home, Ran};

const OLD: &str = ".claude/agents/old.md";
const STORED: &str = ".claude/agentctl/archive/old-1/old.md";

fn apply(home: &Home, names: &[&str]) -> Ran {
    home.run(&[&["prune", "--apply", "--yes"], names].concat())
}

fn archived(home: &Home) -> Vec<String> {
    rows(home, &home.json(&["restore"])["agents"], &["name"])
}

/// A home whose agent `old` is in the archive, and the text of its file.
fn home_with_archived_agent() -> (Home, String) {
    let home = Home::new();
    user_agents(&home, &["old"]);
    let text = home.read(OLD);
    apply(&home, &["old"]).exits(0);
    (home, text)
}

#[cfg(unix)]
fn assert_round_trip(home: &Home, data: &Path) {
    let path = home.write(OLD, b"\xef\xbb\xbf---\r\nname: ../old\r\ndescription: d\r\n---\r\n\xff");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    set_age(home, &path, 40);
    let state = || {
        let meta = fs::metadata(&path).unwrap();
        (fs::read(&path).unwrap(), meta.mode(), meta.modified().unwrap())
    };
    let (before, flag) = (state(), format!("--data-dir={}", data.display()));
    apply(home, &["../old", &flag]).exits(0);
    assert!(!path.exists());
    assert_eq!(fs::metadata(data.join("archive/old-1/old.md")).unwrap().mode() & 0o777, 0o600);
    home.ok(&["restore", "../old", &flag]);
    assert_eq!(state(), before);
    assert_eq!(fs::read_dir(data.join("archive")).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_restored_file_has_its_bytes_mode_and_time() {
    let home = Home::new();
    assert_round_trip(&home, &home.path(".claude/agentctl"));
}

/// `/dev/shm` is another device on most Linux machines. Without it, this crosses only folders.
#[cfg(unix)]
#[test]
fn the_archive_may_be_on_another_file_system() {
    let data = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    assert_round_trip(&Home::new(), data.path());
}

#[cfg(unix)]
#[test]
fn the_manifest_and_the_list_say_where_a_file_came_from() {
    let home = Home::new();
    fs::set_permissions(agent_at(&home, OLD, "old", ""), fs::Permissions::from_mode(0o644)).unwrap();
    let said = apply(&home, &["old"]);
    let manifest = home.read(".claude/agentctl/archive/old-1/manifest.toml");
    insta::assert_snapshot!(
        [said.stdout, manifest, home.ok(&["restore"]), home.ok(&["restore", "old"])].join("\n")
    );
}

#[cfg(unix)]
#[test]
fn without_names_only_the_users_own_idle_agents_move() {
    let home = Home::new();
    user_agents(&home, &["idle", "used", "kept"]);
    agent_at(&home, "shop/.claude/agents/a.md", "local", "");
    agent_at(&home, "dotfiles/a.md", "linked", "");
    link(&home, ".claude/agents/shared", home.path("dotfiles"));
    agent_at(&home, "managed/.claude/agents/a.md", "policy", "");
    agent_at(&home, "plugins/kit/agents/a.md", "icons", "");
    plugins(&home, &["kit"]);
    home.write(".claude/agents/broken.md", "---\nname: broken\n---\n");
    idle_sessions(&home, None);
    call(&home, "shop", "used", 20);
    home.ok(&["keep", "kept", "--reason", "Mine"]);
    assert_eq!(home.json(&["prune", "--apply", "--yes"])["archived"], json!(["idle"]));
    apply(&home, &["local", "linked", "broken"]).exits(0);
    assert_eq!(archived(&home), ["broken", "idle", "linked", "local"]);
}

#[test]
fn a_refusal_moves_none_of_the_named_agents() {
    let home = Home::new();
    user_agents(&home, &["old", "twice"]);
    agent_at(&home, "shop/.claude/agents/twice.md", "twice", "");
    agent_at(&home, "managed/.claude/agents/a.md", "policy", "");
    agent_at(&home, "plugins/kit/agents/a.md", "icons", "");
    plugins(&home, &["kit"]);
    call(&home, "shop", "Explore", 0);
    let refusals =
        ["twice", "policy", "kit:icons", "zzz"].map(|name| apply(&home, &["old", name]).to_string());
    let unattended = home.run(&["prune", "old", "--apply"]);
    insta::assert_snapshot!(format!("{}\n{unattended}", refusals.join("\n")));
    assert!(home.path(OLD).exists());
    apply(&home, &["shop/.claude/agents/twice.md"]).exits(0);
    assert!(
        home.path(".claude/agents/twice.md").exists() && !home.path("shop/.claude/agents/twice.md").exists()
    );
}

#[test]
fn an_archive_inside_the_agents_folder_is_refused() {
    let home = Home::new();
    user_agents(&home, &["old"]);
    assert!(
        apply(&home, &["old", "--data-dir", ".claude/agents/data"]).exits(2).stderr.contains("would load")
    );
    assert!(home.path(OLD).exists());
}

#[cfg(unix)]
#[test]
fn a_symlink_moves_and_its_target_stays() {
    let home = Home::new();
    let target = agent_at(&home, "dotfiles/old.md", "old", "");
    link(&home, OLD, "../../dotfiles/old.md");
    apply(&home, &["old"]).exits(0);
    assert!(target.is_file() && !home.path(OLD).is_symlink());
    home.ok(&["restore", "old"]);
    assert_eq!(fs::read_link(home.path(OLD)).unwrap(), Path::new("../../dotfiles/old.md"));
}

#[test]
fn two_files_with_one_name_move_together() {
    let home = Home::new();
    let paths = [
        agent_at(&home, OLD, "old", ""),
        agent_at(&home, ".claude/agents/team/old.md", "old", "model: opus\n"),
    ];
    let read = || paths.each_ref().map(|path| fs::read(path).ok());
    let before = read();
    assert!(apply(&home, &[OLD]).exits(0).stdout.contains("team/old.md"));
    assert_eq!(read(), [None, None]);
    fs::remove_dir_all(home.path(".claude/agents")).unwrap();
    home.ok(&["restore", "old"]);
    assert_eq!(read(), before);
}

#[test]
fn restore_never_overwrites_and_then_restores_nothing() {
    let (home, text) = home_with_archived_agent();
    user_agents(&home, &["another"]);
    apply(&home, &["another"]).exits(0);
    home.write(OLD, "Newer.");
    assert!(home.run(&["restore", "another", "old"]).exits(2).stderr.contains("another file is at"));
    assert_eq!((home.read(OLD), home.read(STORED)), ("Newer.".into(), text));
    assert_eq!(archived(&home), ["another", "old"]);
}

#[test]
fn two_versions_are_both_kept_and_told_apart_by_folder() {
    let (home, first) = home_with_archived_agent();
    agent_at(&home, OLD, "old", "model: opus\n");
    apply(&home, &["old"]).exits(0);
    let refusal = home.run(&["restore", "old"]).exits(2).stderr;
    assert!(refusal.contains("archive/old-1") && refusal.contains("archive/old-2"), "{refusal}");
    home.ok(&["restore", "~/.claude/agentctl/archive/old-1"]);
    assert_eq!(home.read(OLD), first);
    assert_eq!(archived(&home), ["old"]);
}

#[test]
fn a_kill_that_left_the_file_in_both_places_is_mended_by_either_command() {
    let (home, text) = home_with_archived_agent();
    home.write(OLD, &text);
    apply(&home, &["old"]).exits(0);
    assert_eq!(archived(&home), ["old", "old"]);
    home.ok(&["restore", "old"]);
    assert_eq!((home.read(OLD), archived(&home).len()), (text, 0));
}

#[test]
fn a_file_that_came_back_by_itself_keeps_its_copy_until_it_is_restored() {
    let home = Home::new();
    user_agents(&home, &["earlier", "old", "other"]);
    let text = home.read(OLD);
    apply(&home, &["earlier"]).exits(0);
    apply(&home, &["old"]).exits(0);
    home.write(OLD, &text);
    home.ok(&["keep", "other", "--reason", "Mine"]);
    assert_eq!(home.read(STORED), text);
    let planned = home.ok(&["restore", "--last", "--dry-run"]);
    assert!(planned.contains("old-1/old.md") && !planned.contains("earlier"), "{planned}");
    assert_eq!(rows(&home, &home.json(&["restore", "--last"])["restored"], &["name"]), ["old"]);
    assert_eq!(archived(&home), ["earlier"]);
    assert_eq!(home.read(OLD), text);
}

#[test]
fn a_kill_before_the_copy_was_whole_leaves_no_entry() {
    let (home, text) = home_with_archived_agent();
    fs::rename(home.path(STORED), home.path(OLD)).unwrap();
    home.write(".claude/agentctl/archive/old-1/.agentctl-partial-x", &text[..5]);
    assert_eq!(home.ok(&["restore"]), "The archive is empty.\n");
    apply(&home, &["old"]).exits(0);
    home.ok(&["restore", "old"]);
    assert_eq!(home.read(OLD), text);
}

#[test]
fn a_damaged_manifest_is_reported_and_its_file_left_alone() {
    let (home, text) = home_with_archived_agent();
    home.write(".claude/agentctl/archive/old-1/manifest.toml", "name = ");
    let ran = home.run(&["restore", "old"]).exits(2);
    assert!(ran.stderr.contains("manifest.toml:1") && ran.stderr.contains("no archived agent"), "{ran}");
    assert_eq!(home.read(STORED), text);
}

#[test]
fn everything_can_be_put_back_at_once() {
    let home = Home::new();
    user_agents(&home, &["old", "older"]);
    apply(&home, &["old", "older"]).exits(0);
    home.ok(&["restore", "--all"]);
    assert!(archived(&home).is_empty() && home.path(OLD).exists());
}

#[cfg(unix)]
#[test]
fn nothing_is_taken_out_of_a_moved_plugin_cache() {
    let home = Home::new();
    let file = agent_at(&home, "cache/kit/agents/old.md", "old", "");
    link(&home, ".claude/agents/kit", home.path("cache/kit/agents"));
    let mut command = home.command(crate::support::BINARY);
    command
        .args(["prune", "--apply", "--yes", "old"])
        .env("CLAUDE_CODE_PLUGIN_CACHE_DIR", home.path("cache"));
    assert!(home.finish(command, "").exits(2).stderr.contains("is really in"));
    assert!(file.is_file());
}
