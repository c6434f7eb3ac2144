//! docs/commands.md is the program's own help, so that it cannot drift.

use crate::support::Home;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const OPENING: &str = "# Commands

This page is the output of `--help`. The options of `agentctl` itself work with every command.
Results go to stdout; progress, warnings and hints go to stderr.
";

#[test]
fn the_command_reference_is_the_help() {
    let home = Home::new();
    let top = home.ok(&["--help"]);
    let listing = top.split("\nOptions:").next().unwrap().lines();
    let mut page = format!("{OPENING}\n```text\n{top}```\n");
    for command in listing.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        let help = home.ok(&[command, "-h"]);
        let (own, shared) = help.split_once("      --claude-dir").unwrap();
        let examples =
            shared.split_once("\n\nExample").map_or(String::new(), |(_, rest)| format!("\nExample{rest}"));
        page += &format!(
            "\n## {command}\n\n```text\n{}\n{examples}```\n",
            own.trim_end().trim_end_matches("Options:").trim_end()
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
