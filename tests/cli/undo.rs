//! `restore --last` never takes an earlier change for the last one, and any order of undoing leaves no trace.

use std::collections::BTreeSet;
use std::fs;

use crate::agents::agent_at;
use crate::common::DATA;
use crate::install::SETTINGS;
use crate::support::Home;
use crate::support::clock::DAY;
use crate::switches::{furnished, tree};
use crate::tune::{OPUS, SCOUT, apply, assert_says, calling, define, long_session, runs};

const LOCAL: &str = "blog/.claude/settings.local.json";
const SPARE: &str = ".claude/agents/spare.md";
const UNDO: [&str; 2] = ["restore", "--last"];
const TUNE_SCOUT: [&str; 6] = ["tune", "scout", "--apply", "--yes", "--only", "model"];

/// A home with a history that calls for every kind of edit.
fn tunable() -> Home {
    let home = furnished();
    define(&home, "tools: Read, Bash # for now\n");
    runs(&home, "scout", OPUS, 20, DAY, calling("Read"));
    runs(&home, "general-purpose", OPUS, 5, DAY, |_| "completed");
    home.save(&long_session(&home, "long", OPUS, 20_000));
    home
}

/// The change before the last is the archiving of `spare`.
fn after_two_changes(last: &[&str]) -> Home {
    let home = tunable();
    home.ok(&["prune", "spare", "--apply", "--yes"]);
    home.ok(last);
    home
}

#[test]
fn an_undo_that_cannot_tell_refuses_and_names_the_file() {
    let tune_cache = ["tune", "--apply", "--yes", "--only", "cache-ttl"];
    let in_blog = ["disable", "rare", "--project", "blog"];
    let manifest = format!("{DATA}/archive/busy-1/manifest.toml");
    let cases = [
        (&TUNE_SCOUT[..], SCOUT, Some("---\nname: scout\nmodel: sonnet\n---\n"), "no longer loads"),
        (&TUNE_SCOUT, SCOUT, None, "is not there"),
        (&tune_cache, SETTINGS, Some("{\"promptCacheTtl\": \"1h\",}"), "not valid JSON"),
        (&tune_cache, SETTINGS, Some("\n"), "is empty"),
        (&["disable", "rare"], SETTINGS, Some("{"), "not valid JSON"),
        (&in_blog, LOCAL, None, "is not there"),
        (&["prune", "busy", "--apply", "--yes"], &manifest, Some("name ="), "is damaged"),
    ];
    for (last, file, damage, cause) in cases {
        let home = after_two_changes(last);
        let sound = home.read(file);
        match damage {
            Some(text) => drop(home.write(file, text)),
            None => fs::remove_file(home.path(file)).unwrap(),
        }
        let damaged = tree(&home);
        assert_says(&home.run(&UNDO).exits(2).stderr, &["cannot tell", file, cause, "--last --forget"]);
        assert_eq!(tree(&home), damaged);

        home.write(file, &sound);
        home.ok(&UNDO);
        assert_ne!(fs::read_to_string(home.path(file)).ok(), Some(sound), "{last:?}");
        assert!(!home.path(SPARE).exists());
    }
}

#[test]
fn a_change_whose_file_is_gone_for_good_can_be_given_up() {
    for (last, file) in [(&TUNE_SCOUT[..], SCOUT), (&["disable", "rare", "--project", "blog"], LOCAL)] {
        let home = after_two_changes(last);
        fs::remove_file(home.path(file)).unwrap();
        assert_says(&home.run(&["restore", "--last", "--forget"]).exits(0).stderr, &["giving up", file]);
        assert!(!home.path(SPARE).exists() && !home.path(file).exists());
        home.ok(&UNDO);
        assert!(home.path(SPARE).exists());
    }
}

#[test]
fn a_change_that_the_user_took_out_is_passed_over_aloud() {
    for (last, file, ours, theirs) in
        [(&TUNE_SCOUT[..], SCOUT, "sonnet", "haiku"), (&["disable", "rare"], SETTINGS, "\"off\"", "\"on\"")]
    {
        let home = after_two_changes(last);
        let edited = home.read(file).replace(ours, theirs);
        home.write(file, &edited);
        assert_says(&home.run(&UNDO).exits(0).stderr, &["passing over", file]);
        assert!(home.path(SPARE).exists());
        assert_eq!(home.read(file), edited);
    }
}

#[test]
fn an_agent_that_was_moved_back_by_hand_is_passed_over_aloud() {
    let home = after_two_changes(&["prune", "scout", "--apply", "--yes"]);
    fs::rename(home.path(".claude/agentctl/archive/scout-1/scout.md"), home.path(SCOUT)).unwrap();
    assert_says(&home.run(&UNDO).exits(0).stderr, &["passing over the archived `scout-1`"]);
}

#[test]
fn uninstalling_leaves_no_settings_file_where_there_was_none() {
    let (install, disable) = (["install", "--scheduler", "none"], ["disable", "old"]);
    let (uninstall, enable) = (["uninstall"], ["enable", "old"]);
    let orders: [&[&[&str]]; 3] = [
        &[&install, &uninstall],
        &[&install, &disable, &uninstall, &enable],
        &[&disable, &install, &enable, &uninstall],
    ];
    for order in orders {
        let home = Home::new();
        home.define("old");
        for command in order {
            home.ok(command);
        }
        assert!(!home.path(".claude/settings.json").exists(), "{order:?}");
    }
}

#[test]
fn a_comment_on_an_edited_line_outlasts_the_undo() {
    let home = tunable();
    let original = home.read(SCOUT);
    home.ok(&TUNE_SCOUT);
    home.write(SCOUT, home.read(SCOUT).replace("sonnet", "sonnet # good enough"));
    home.ok(&UNDO);
    assert_eq!(home.read(SCOUT), original.replace("around.\n", "around.\n# good enough\n"));
}

#[test]
fn whichever_change_is_undone_last_removes_the_file_that_the_first_created() {
    let home = tunable();
    fs::remove_file(home.path(SETTINGS)).unwrap();
    home.ok(&["disable", "rare"]);
    apply(&home, "cache-ttl");
    home.ok(&["enable", "rare"]);
    home.ok(&UNDO);
    assert!(!home.path(SETTINGS).exists());
}

/// The same numbers for a seed on every machine.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        (self.0 % sides as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(choices.len())]
    }
}

const LAYOUTS: [Option<&str>; 6] = [
    None,
    Some(" \n"),
    None,
    Some("{}"),
    Some(
        "\u{feff}{\r\n\t\"permissions\": {\"deny\": [ ]},\r\n\t\"env\": {},\r\n\t\"skillOverrides\": {\"rare\": \"\\u006fn\"}\r\n}",
    ),
    Some(
        "{\"promptCacheTtl\":\"5m\",\"permissions\":{\"allow\":[\"Read\"]},\"enabledPlugins\":{\"kit@market\":[ \"1.0\" ],\"idle@market\":true}}\n",
    ),
];
const AGENTS: [&str; 3] = ["spare", "scout", "local"];
const ITEMS: [&str; 7] = ["spare", "kit:extra", "rare", "git:old", "notes", "kit@market", "idle@market"];

fn random_change(dice: &mut Dice) -> Vec<&'static str> {
    match dice.roll(6) {
        0 | 1 => vec!["disable", dice.pick(&ITEMS)],
        2 => vec!["disable", dice.pick(&ITEMS), "--project", "blog"],
        3 => vec!["prune", dice.pick(&AGENTS), "--apply", "--yes"],
        _ => {
            let kinds = dice.pick(&["model", "tools", "cache-ttl", "compact-earlier", "model,cache-ttl"]);
            vec!["tune", "--apply", "--yes", "--only", kinds]
        }
    }
}

/// The command that takes a change back, whatever has come after it. That of `tune` has none of its own.
fn undo_of(change: &[&'static str]) -> Vec<&'static str> {
    match change[0] {
        "disable" => [&["enable"], &change[1..]].concat(),
        "prune" => vec!["restore", change[1]],
        _ => UNDO.into(),
    }
}

#[test]
fn any_changes_undone_in_any_order_give_back_the_same_files_and_folders() {
    let mut had_an_effect = BTreeSet::new();
    for seed in 0..60 {
        let mut dice = Dice(seed as u64);
        let mut home = tunable();
        agent_at(&home, "shop/.claude/agents/local.md", "local", "");
        fs::remove_file(home.path(SETTINGS)).unwrap();
        for (path, layout) in [(SETTINGS, LAYOUTS[seed % LAYOUTS.len()]), (LOCAL, dice.pick(&LAYOUTS))] {
            if let Some(text) = layout {
                home.write(path, text);
            }
        }
        let before = tree(&home);

        let (mut to_undo, mut log) = (Vec::new(), Vec::new());
        let mut changes_left = 3 + dice.roll(4);
        while changes_left > 0 || !to_undo.is_empty() {
            let is_change = changes_left > 0 && (to_undo.is_empty() || dice.roll(4) > 0);
            let args = if is_change {
                changes_left -= 1;
                random_change(&mut dice)
            } else {
                // This may find its change undone already, by a `restore --last` that was meant for another.
                let change: Vec<&str> = to_undo.remove(dice.roll(to_undo.len()));
                undo_of(&change)
            };
            // The clock often stands still, so the order of changes cannot be told by their times.
            home.now += dice.pick(&[0, 1000]);
            let earlier = tree(&home);
            let ran = home.run(&args);
            log.push(format!("{} => {}", args.join(" "), ran.status));
            if tree(&home) != earlier {
                assert_eq!(ran.status, 0, "seed {seed}: {log:#?}");
                had_an_effect.insert(if args == UNDO { "restore --last" } else { args[0] });
                to_undo.extend(is_change.then_some(args));
            }
        }
        let comes_to_an_end = (0..log.len()).any(|_| home.ok(&UNDO).starts_with("Nothing is"));
        assert!(comes_to_an_end, "seed {seed}: {log:#?}");
        assert_eq!(tree(&home), before, "seed {seed}: {log:#?}");
        for record in ["switches.toml", "journal.toml"] {
            assert!(!home.path(&format!("{DATA}/{record}")).exists(), "seed {seed}: {record}");
        }
    }
    let all = ["disable", "enable", "prune", "restore", "restore --last", "tune"];
    assert_eq!(Vec::from_iter(had_an_effect), all);
}
