//! docs/commands.md is the program's own help, so that it cannot drift.

use crate::support::Home;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const OPENING: &str = "# Commands

This page is made from `--help`, which also has examples. The options of `agentctl` itself work with every command.
Results go to stdout; progress, warnings and hints go to stderr.
";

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
        let usage = &own[own.find("Usage:").unwrap()..];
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
    assert_eq!(page.lines().skip(4).find(|line| line.chars().count() > 80), None);
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page,
        "run the tests with INSTA_UPDATE=always to renew {PAGE}"
    );
}
