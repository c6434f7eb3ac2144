//! Edits to settings beside other programs, and `restore --last`.

use std::collections::BTreeMap;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Stdio};
use std::time::{Duration, SystemTime};

#[cfg(unix)]
use crate::agents::link;
use crate::common::{DATA, assert_mentions};
use crate::install::SETTINGS;
#[cfg(unix)]
use crate::install::shell;
use crate::support::{BINARY, Home};
use crate::switches::{furnished, lived_in, tree};

const PRUNE: [&str; 5] = ["prune", "--kind", "all", "--apply", "--yes"];
const UNDO: [&str; 2] = ["restore", "--last"];

/// The user's own files, with their modes.
#[cfg(unix)]
fn files(home: &Home) -> BTreeMap<String, (u32, String)> {
    let listed = shell(home, &format!("find . -type f ! -path './{DATA}/*' ! -name '*.jsonl'"), "").stdout;
    let state = |path: &str| (fs::metadata(home.path(path)).unwrap().mode(), home.read(path));
    listed.lines().map(|path| (path.to_owned(), state(path))).collect()
}

fn start(home: &Home, args: &[&str]) -> Child {
    home.command(BINARY).args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// A lock that a killed program left is honoured for ten seconds, which the tests need not wait.
fn age_the_lock(home: &Home) {
    for lock in [".claude/settings.json.lock", "blog/.claude/settings.local.json.lock"] {
        if let Ok(lock) = fs::File::open(home.path(lock)) {
            lock.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        }
    }
}

#[cfg(unix)]
#[test]
fn each_undo_takes_back_one_change_to_the_byte() {
    let home = lived_in();
    let mut states = Vec::new();
    let in_blog = ["disable", "busy", "--project", "blog"];
    for change in [&["prune", "spare", "--apply", "--yes"][..], &["disable", "rare"], &PRUNE, &in_blog] {
        states.push(files(&home));
        assert!(home.ok(change).ends_with("agentctl restore --last\n"));
    }
    for state in states.iter().rev() {
        let changed = files(&home);
        assert_mentions(&home.ok(&["restore", "--last", "--dry-run"]), &["would "]);
        assert_eq!(files(&home), changed);
        home.ok(&UNDO);
        assert_eq!(files(&home), *state);
    }
    assert_mentions(&home.ok(&UNDO), &["Nothing is"]);
}

#[cfg(unix)]
#[test]
fn an_undo_keeps_later_edits_and_the_journal_holds_no_settings() {
    let home = furnished();
    home.write(SETTINGS, r#"{"env": {"COLOUR": "ultramarine"}}"#);
    home.ok(&["disable", "rare"]);
    assert!(!shell(&home, &format!("cat {DATA}/*.toml"), "").stdout.contains("ultramarine"));
    home.write(SETTINGS, home.read(SETTINGS).replace("ultramarine", "ochre"));
    home.ok(&UNDO);
    assert_eq!(home.read(SETTINGS), r#"{"env": {"COLOUR": "ochre"}}"#);
}

#[cfg(unix)]
#[test]
fn changes_from_before_the_journal_are_undone_in_order() {
    let home = furnished();
    let before = files(&home);
    home.ok(&["prune", "spare", "--apply", "--yes", "--now", "2026-01-01T00:00:00Z"]);
    let between = files(&home);
    home.ok(&["disable", "rare", "notes", "--now", "2026-01-02T00:00:00Z"]);
    fs::remove_file(home.path(&format!("{DATA}/journal.toml"))).unwrap();
    for state in [between, before] {
        home.ok(&UNDO);
        assert_eq!(files(&home), state);
    }
}

#[test]
fn an_edit_waits_for_claude_codes_lock_and_for_a_file_that_is_being_written() {
    let home = furnished();
    let theirs = r#"{"permissions": {"deny": ["Read(.env)"]}}"#;
    let lock = home.path(".claude/settings.json.lock");
    for (name, holds_the_lock) in [("rare", true), ("git:old", false)] {
        let _open = if holds_the_lock {
            fs::create_dir(&lock).map(|()| None)
        } else {
            fs::File::create(home.path(SETTINGS)).map(Some)
        };
        let mut child = start(&home, &["disable", name]);
        std::thread::sleep(Duration::from_millis(400));
        assert!(!home.read(SETTINGS).contains(name));
        home.write(SETTINGS, theirs);
        drop(fs::remove_dir(&lock));
        let succeeded = child.wait().unwrap().success();
        assert_mentions(&home.read(SETTINGS), &["Read(.env)"]);
        assert_eq!(home.read(SETTINGS).contains(name), succeeded);
    }
}

#[cfg(unix)]
#[test]
fn mode_owner_and_links_are_kept_or_the_edit_is_refused() {
    let home = furnished();
    let real = home.write("dotfiles/settings.json", "{}\n");
    fs::remove_file(home.path(SETTINGS)).unwrap();
    link(&home, SETTINGS, &real);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    // Only root may give a file away. For others the test is of their own id.
    drop(std::os::unix::fs::chown(&real, Some(65534), Some(65534)));
    let identity = || fs::metadata(&real).map(|meta| (meta.mode(), meta.uid(), meta.gid())).unwrap();
    let before = identity();
    home.ok(&["disable", "rare"]);
    assert!(home.path(SETTINGS).is_symlink() && home.read(SETTINGS).contains("rare"));
    assert_eq!(identity(), before);

    fs::hard_link(&real, home.path("second-name.json")).unwrap();
    assert_mentions(&home.run(&UNDO).exits(2).stderr, &["hard link"]);
    fs::remove_file(home.path("second-name.json")).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o444)).unwrap();
    assert_mentions(&home.run(&UNDO).exits(2).stderr, &["read-only"]);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();

    fs::rename(home.path("dotfiles"), home.path("unmounted")).unwrap();
    home.run(&["disable", "git:old"]).exits(2);
    assert!(!home.path("dotfiles").exists());
    fs::rename(home.path("unmounted"), home.path("dotfiles")).unwrap();
    home.ok(&UNDO);
    assert_eq!(home.read(SETTINGS), "{}\n");
}

#[test]
#[cfg(target_os = "linux")]
fn extended_attributes_and_the_acl_are_kept() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    let home = furnished();
    let path = home.path(SETTINGS);
    // A version, then the tag, rights and id of the owner, one more user, the group, the mask and the others.
    let acl = [2, 0x6_0001, u32::MAX, 0x4_0002, 65534, 0x4, u32::MAX, 0x4_0010, u32::MAX, 0x20, u32::MAX];
    let acl: Vec<u8> = acl.into_iter().flat_map(u32::to_le_bytes).collect();
    let mut attributes = vec![("user.origin", b"dotfiles".to_vec()), ("system.posix_acl_access", acl)];
    // Not every file system has them.
    attributes.retain(|(name, value)| setxattr(&path, *name, value, XattrFlags::empty()).is_ok());
    for args in [["disable", "rare"], UNDO] {
        home.ok(&args);
        for (name, value) in &attributes {
            let mut found = [0; 64];
            let length = getxattr(&path, *name, &mut found[..]).unwrap();
            assert_eq!(found[..length], value[..]);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_dangling_link_gets_its_target_and_an_empty_file_is_written_after_a_second() {
    let home = furnished();
    let real = home.path("target.json");
    fs::remove_file(home.path(SETTINGS)).unwrap();
    link(&home, SETTINGS, &real);
    home.ok(&["disable", "rare"]);
    assert!(home.path(SETTINGS).is_symlink() && home.read("target.json").contains("rare"));

    fs::write(&real, "").unwrap();
    let emptied = fs::metadata(&real).unwrap().modified().unwrap();
    home.ok(&["disable", "git:old"]);
    assert!(emptied.elapsed().unwrap() >= Duration::from_secs(1));
    assert_mentions(&home.read(SETTINGS), &["git:old"]);
}

#[test]
fn a_dry_run_shows_no_line_but_its_own() {
    let home = furnished();
    home.write(SETTINGS, "{\n  \"env\": {\"ANY_NAME\": \"unguessable\"}\n}\n");
    for args in [&["disable", "rare", "--dry-run"][..], &["install", "--scheduler", "none", "--dry-run"]] {
        let shown = home.ok(args);
        assert!(shown.contains("would write") && !shown.contains("unguessable"), "{shown}");
    }
}

#[cfg(unix)]
#[test]
fn a_printed_command_is_one_line_that_works() {
    let home = furnished();
    let name = format!("-a name that looks like a flag and is {}long", "very ".repeat(12));
    home.skill(&format!(".claude/skills/{name}"), "");
    home.ok(&["disable", "--", &name]);
    let told = home.run(&["enable", "--", &name]).exits(0).stderr;
    let command = told.lines().find_map(|line| line.split_once("agentctl keep")).unwrap().1;
    shell(&home, &format!("{BINARY} keep{command}"), "").exits(0);
    assert_eq!(home.json(&["keep"])["extensions"][0]["name"], name);
}

/// Kills the command at its first call that changes the disk, then at its second, and so on.
#[cfg(unix)]
#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_step_of_a_change_or_its_undo_loses_nothing() {
    use std::os::unix::process::ExitStatusExt;
    let home = lived_in();
    home.ok(&["sync"]);
    let before = (files(&home), tree(&home));
    // This one creates a folder and a file in a project, and its undo removes them.
    let in_blog = ["disable", "busy", "--project", "blog"];
    for (change, killed) in
        [(&PRUNE[..], &PRUNE[..]), (&PRUNE, &UNDO), (&in_blog, &in_blog), (&in_blog, &UNDO)]
    {
        let mut kills = 0;
        for call in [
            "rename",
            "renameat",
            "renameat2",
            "mkdir",
            "rmdir",
            "unlink",
            "unlinkat",
            "fchmod",
            "fsync",
            "fdatasync",
        ] {
            for nth in 1.. {
                if killed == UNDO {
                    home.ok(change);
                }
                let inject = format!("inject=?{call}:signal=KILL:when={nth}");
                let mut strace = home.command("strace");
                strace.args(["-o", "/dev/null", "-e", &inject, BINARY]).args(killed);
                let status = strace.output().unwrap().status;
                let finished = status.success();
                assert!(finished || status.signal() == Some(9), "{killed:?} with {inject}: {status}");
                assert_eq!(shell(&home, "find blog -name '.agentctl-partial-*'", "").stdout, "");
                age_the_lock(&home);
                home.ok(&UNDO);
                assert_eq!((files(&home), tree(&home)), before, "{killed:?} with {inject}");
                if finished {
                    break;
                }
                kills += 1;
            }
        }
        assert!(kills >= 6, "{killed:?} was killed only {kills} times");
    }
}
