//! `agentctl completions`.

use anyhow::Result;

use super::{Exit, console};
use crate::cli;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl completions fish > ~/.config/fish/completions/agentctl.fish
  source <(agentctl completions bash)")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli::definition(), "agentctl", &mut script);
        console::print(&String::from_utf8_lossy(&script))
    }
}
