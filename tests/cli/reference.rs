//! docs/commands.md is the program's own help, so that it cannot drift.

use regex::Regex;

use crate::support::Home;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const OPENING: &str = "# Commands

This page is made from `--help`, which also has examples. The options of `agentctl` itself work with every command.
Results go to stdout; progress, warnings and hints go to stderr.

A `WINDOW`, also given as `--since`, says how far back (`24h`, `7d`, `12w`, `all`) or names the first day (`2026-05-01`).
`--until` then names the last day to include, or how long ago to stop.
";

/// The opening explains a window's three arguments once, so each command keeps only its default.
fn with_short_window(usage: &str) -> String {
    let repeated = Regex::new(
        r"(?m)^  \[WINDOW\]  +The same as --since\n|^ +--until <WHEN> +The last day to include[^)]*\)[^)]*\)\n",
    );
    let since = Regex::new(r"--since <WINDOW>( +)How far back[^\[]*").unwrap();
    since.replace(&repeated.unwrap().replace_all(usage, ""), "--since <WINDOW>$1").into_owned()
}

/// Those that the help describes, and then those that it only names.
pub fn commands_in(help: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    for line in help.split("\nOptions:").next().unwrap().lines() {
        commands.extend(line.strip_prefix("  ").and_then(|line| line.split(' ').next()));
        let named = line.strip_prefix("More: ").or(line.strip_prefix("For other programs: "));
        commands.extend(named.into_iter().flat_map(|names| names.split(", ")));
    }
    commands
}

#[test]
fn the_command_reference_is_the_help() {
    let home = Home::new();
    let top = home.ok(&["--help"]);
    let mut page = format!("{OPENING}\n```text\n{top}```\n");
    for command in commands_in(&top) {
        let help = home.ok(&[command, "-h"]);
        let (own, _) = help.split_once("      --claude-dir").unwrap();
        let usage = with_short_window(&own[own.find("Usage:").unwrap()..]);
        page += &format!(
            "\n## {command}\n\n```text\n{}\n```\n",
            usage
                .trim_end()
                .trim_end_matches("Options:")
                .trim_end()
                .replace("\nArguments:\n", "")
                .replace("\nOptions:\n", "")
        );
    }
    assert_eq!(page.lines().skip(OPENING.lines().count()).find(|line| line.chars().count() > 80), None);
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page,
        "run the tests with INSTA_UPDATE=always to renew {PAGE}"
    );
}
