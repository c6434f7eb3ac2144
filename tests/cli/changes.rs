//! Changes to a person's files under races, kills and faults.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Stdio};

#[cfg(unix)]
use crate::agents::link;
use crate::agents::user_agents;
use crate::common::{DATA, assert_mentions};
#[cfg(unix)]
use crate::install::shell;
use crate::install::{INSTALL, SETTINGS};
use crate::support::{BINARY, Home};

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const ARCHIVE: [&str; 9] = ["prune", "--apply", "--yes", "a", "b", "c", "d", "e", "f"];
const RESTORE: [&str; 2] = ["restore", "--all"];

fn home_with_agents() -> Home {
    let home = Home::new();
    user_agents(&home, &NAMES);
    home
}

fn start(home: &Home, args: &[&str]) -> Child {
    home.command(BINARY).args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn run_at_once(home: &Home, commands: &[Vec<&str>]) {
    let children: Vec<Child> = commands.iter().map(|args| start(home, args)).collect();
    for mut child in children {
        child.wait().unwrap();
    }
}

fn in_place(home: &Home) -> usize {
    fs::read_dir(home.path(".claude/agents")).unwrap().count()
}

/// The names of the agents' files, wherever they are in the home.
#[cfg(unix)]
fn anywhere(home: &Home) -> BTreeSet<String> {
    let paths = shell(home, "find . -name '*.md'", "").stdout;
    paths.lines().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
}

/// Kills a command as soon as `has_begun`. Returns whether it was still running then.
#[cfg(unix)]
fn kill_when(home: &Home, args: &[&str], has_begun: impl Fn() -> bool) -> bool {
    use std::os::unix::process::ExitStatusExt;
    let mut child = start(home, args);
    while !has_begun() {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(has_begun(), "{args:?} ended with {status} before the moment to kill it");
            return false;
        }
    }
    child.kill().unwrap();
    child.wait().unwrap().signal().is_some()
}

#[test]
fn changes_at_once_lose_no_file_even_with_two_data_folders() {
    let home = home_with_agents();
    let other = |args: &[&'static str]| [args, &["--data-dir", "other"]].concat();
    for _ in 0..8 {
        run_at_once(
            &home,
            &[ARCHIVE.into(), other(&ARCHIVE), ARCHIVE.into(), RESTORE.into(), other(&RESTORE)],
        );
        home.ok(&RESTORE);
        home.ok(&other(&RESTORE));
        assert_eq!(in_place(&home), NAMES.len());
    }
}

#[test]
fn keeps_at_once_are_all_kept() {
    let home = home_with_agents();
    run_at_once(&home, &NAMES.map(|name| vec!["keep", name, "--reason", "Mine"]));
    assert_eq!(home.json(&["keep"])["agents"].as_array().unwrap().len(), NAMES.len());
}

#[cfg(unix)]
#[test]
fn a_kill_loses_no_file_and_the_next_change_clears_up() {
    let home = Home::new();
    let names: Vec<String> = (10..70).map(|number| format!("n{number}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    user_agents(&home, &names);
    let archive_all = [&ARCHIVE[..3], &names].concat();
    let archive = home.path(&format!("{DATA}/archive"));
    for entry in ["n10-1", "n12-1/manifest.toml", "n20-1/n20.md"] {
        // On a busy machine the command can finish first. That proves nothing, so it is tried again.
        let was_killed_part_way = (0..20).any(|attempt| {
            let was_running = kill_when(&home, &archive_all, || archive.join(entry).exists());
            let had_files_left = in_place(&home) > 0;
            assert_eq!(anywhere(&home).len(), names.len());
            home.write(".claude/agents/.agentctl-partial-x", "half");
            home.ok(&RESTORE);
            home.ok(&["keep", "n10", "--reason", &format!("{entry} {attempt}")]);
            assert_eq!(in_place(&home), names.len());
            assert_eq!(fs::read_dir(&archive).map_or(0, Iterator::count), 0);
            was_running && had_files_left
        });
        assert!(was_killed_part_way, "no kill at {entry} came in time");
    }
}

/// Claude Code's lock holds the command at the moment when the new text is written and not yet in place.
#[cfg(unix)]
#[test]
fn a_kill_leaves_no_half_written_file_in_a_project() {
    const LOCAL: &str = "blog/.claude/settings.local.json";
    let partials_in = |home: &Home, folder: &str| {
        let paths = fs::read_dir(home.path(folder)).unwrap().flatten();
        paths.filter(|entry| entry.file_name().to_string_lossy().starts_with(".agentctl-partial-")).count()
    };
    for (settings, is_of_another_group) in [(None, false), (Some("{}\n"), false), (None, true)] {
        let home = home_with_agents();
        fs::create_dir_all(home.path("blog/.claude")).unwrap();
        if let Some(text) = settings {
            home.write(LOCAL, text);
        }
        // A new file has to be made in such a folder itself. Only root may give a folder to any group.
        let must_wait_in_project = is_of_another_group
            && std::os::unix::fs::chown(home.path("blog/.claude"), None, Some(65534)).is_ok();
        let before = crate::switches::tree(&home);
        let lock = home.path(&format!("{LOCAL}.lock"));
        fs::create_dir(&lock).unwrap();

        let is_held = || {
            let is_on_record = home.path(&format!("{DATA}/switches.toml")).exists();
            is_on_record && partials_in(&home, DATA) + partials_in(&home, "blog/.claude") > 0
        };
        assert!(kill_when(&home, &["disable", "a", "--project", "blog"], is_held));
        assert_eq!(partials_in(&home, "blog/.claude"), usize::from(must_wait_in_project));

        fs::remove_dir(&lock).unwrap();
        assert_mentions(&home.run(&["restore", "--last"]).exits(0).stderr, &["interrupted"]);
        assert_eq!(crate::switches::tree(&home), before);
        assert_eq!(partials_in(&home, DATA), 0);
    }
}

#[test]
fn a_closed_pipe_stops_no_change() {
    let home = home_with_agents();
    let run_unread = |args: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(home.command(BINARY).args(args).stdout(writer).output().unwrap().status.success());
    };
    home.ok(&ARCHIVE);
    run_unread(&RESTORE);
    assert_eq!(in_place(&home), NAMES.len());
    run_unread(&[&INSTALL[..], &["--observe"]].concat());
    assert!(home.path(SETTINGS).exists() && home.path(".claude/commands/observe.md").exists());
}

#[test]
fn a_step_that_fails_undoes_those_before_it() {
    let home = home_with_agents();
    home.write(".claude/agents/team/z.md", "---\nname: z\ndescription: Last.\n---\n");
    home.ok(&[&ARCHIVE[..], &["z"]].concat());
    fs::remove_dir(home.path(".claude/agents/team")).unwrap();
    home.write(".claude/agents/team", "A file where the folder was.");
    assert_mentions(&home.run(&RESTORE).exits(2).stderr, &["team/z.md"]);
    assert_eq!(in_place(&home), 1);
    assert_eq!(home.json(&["restore"])["agents"].as_array().unwrap().len(), NAMES.len() + 1);
}

#[cfg(unix)]
#[test]
fn a_pipe_or_a_dangling_link_in_the_data_folder_is_named() {
    let keep = ["keep", "a", "--reason", "Mine"];
    let cases = [
        ("change.lock", &keep[..]),
        ("keep.toml", &keep),
        ("archive", &ARCHIVE),
        ("archive", &RESTORE),
        ("daily.log", &["daily"]),
    ];
    for (name, args) in cases {
        for make in ["mkfifo", "ln -s nowhere"] {
            let home = home_with_agents();
            shell(&home, &format!("{make} {DATA}/{name}"), "").exits(0);
            assert_mentions(&home.run(args).exits(2).stderr, &[&format!("{DATA}/{name}")]);
            assert_eq!(in_place(&home), NAMES.len());
        }
    }
}

#[cfg(unix)]
#[test]
fn guards_see_through_links() {
    let home = home_with_agents();
    fs::create_dir(home.path(".claude/agents/data")).unwrap();
    link(&home, "elsewhere", home.path(".claude/agents/data"));
    let ran = home.run(&[&ARCHIVE[..], &["--data-dir", "elsewhere"]].concat());
    assert_mentions(&ran.exits(2).stderr, &["would load"]);

    let in_plugin =
        home.write(".claude/plugins/cache/kit/agents/z.md", "---\nname: z\ndescription: Kit.\n---\n");
    link(&home, ".claude/agents/kit", in_plugin.parent().unwrap());
    home.run(&["prune", "z", "--apply", "--yes"]).exits(2);
    assert!(in_plugin.exists());
}

#[cfg(unix)]
#[test]
fn a_file_that_is_reached_by_two_paths_is_no_spare_copy() {
    let home = home_with_agents();
    home.write(".claude/agents/team/z.md", "---\nname: z\ndescription: Last.\n---\n");
    home.ok(&["prune", "z", "--apply", "--yes"]);
    fs::remove_dir(home.path(".claude/agents/team")).unwrap();
    link(&home, ".claude/agents/team", home.path(&format!("{DATA}/archive/z-1")));
    home.ok(&["keep", "a", "--reason", "Mine"]);
    assert!(home.path(".claude/agents/team/z.md").exists());
}

#[test]
fn a_keep_list_in_a_legacy_encoding_is_refused() {
    let home = home_with_agents();
    let bytes = b"[[keep]]\nname = \"a\"\nreason = \"caf\xe9\"\n";
    let path = home.write(&format!("{DATA}/keep.toml"), bytes);
    for args in [&["keep", "b", "--reason", "Mine"][..], &["keep", "a", "--forget"]] {
        assert_mentions(&home.run(args).exits(2).stderr, &["keep.toml", "UTF-8"]);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn the_header_of_the_keep_list_outlasts_its_entries() {
    let list = format!("{DATA}/keep.toml");
    for entries in [
        "[[keep]]\nname = \"a\"\n\n# About b.\n[[keep]]\nname = \"b\"\n",
        "keep = [{ name = \"a\" }, { name = \"b\" }]\n",
    ] {
        let home = home_with_agents();
        home.write(&list, format!("# Ask the team first.\n{entries}"));
        for args in
            [&["keep", "a", "--reason", "Mine"][..], &["keep", "a", "--forget"], &["keep", "b", "--forget"]]
        {
            home.ok(args);
            assert!(home.read(&list).starts_with("# Ask the team first.\n"), "{}", home.read(&list));
        }
        assert!(!home.read(&list).contains("name"));
    }
}
