//! `agentctl man`.

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use super::{Cli, Exit, console};

const APPENDIX: &str = r".SH ENVIRONMENT
.TP
.B CLAUDE_CONFIG_DIR
Claude Code's folder, instead of ~/.claude.
.TP
.B AGENTCTL_DATA_DIR
The data folder, instead of agentctl in the Claude folder.
.TP
.B AGENTCTL_NOW
The clock, as an RFC 3339 time.
.SH FILES
.TP
.I ~/.claude/agentctl/agent\-invocations.jsonl
The ledger: one JSON line for each run of an agent.
.TP
.I ~/.claude/agentctl/config.toml
Settings.
.TP
.I ~/.claude/logs/agent\-usage\-latest.md
The daily summary.
";

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  agentctl man > ~/.local/share/man/man1/agentctl.1")]
pub struct Args {}

impl Args {
    /// One page, with a section for each subcommand.
    pub fn run(&self) -> Result<Exit> {
        let command = Cli::command();
        let top = Man::new(command.clone());
        let mut head = Vec::new();
        top.render_title(&mut head)?;
        top.render_name_section(&mut head)?;
        top.render_synopsis_section(&mut head)?;
        top.render_options_section(&mut head)?;
        let mut page = String::from_utf8(head)? + ".SH USAGE\n" + &examples(&command);
        for subcommand in command.get_subcommands() {
            let name = subcommand.get_name();
            let own =
                Man::new(subcommand.clone().bin_name(format!("agentctl {name}")).disable_help_flag(true));
            let mut part = Vec::new();
            own.render_synopsis_section(&mut part)?;
            own.render_description_section(&mut part)?;
            own.render_options_section(&mut part)?;
            page += &format!(".SH \"AGENTCTL {}\"\n", name.to_uppercase());
            for line in String::from_utf8(part)?.lines() {
                page += if line.starts_with(".SH") { ".PP" } else { line };
                page += "\n";
            }
            page += &examples(subcommand);
        }
        console::print(&(page + APPENDIX))
    }
}

/// The text that ends a command's help. Indented lines are kept as they are.
fn examples(command: &clap::Command) -> String {
    let Some(text) = command.get_after_help() else { return String::new() };
    let text = text.to_string().replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq");
    let paragraph = |text: &str| {
        let lines: String = text.lines().map(|line| format!("\\&{line}\n")).collect();
        if text.contains("\n ") { format!(".PP\n.nf\n{lines}.fi\n") } else { format!(".PP\n{lines}") }
    };
    text.split("\n\n").map(paragraph).collect()
}
