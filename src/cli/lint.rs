//! `agentctl lint`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Exit, console};
use crate::config::project::FolderAccess;
use crate::index::lint_text;
use crate::inventory::lint;
use crate::inventory::lint::Level;

/// Say why an agent or skill does not load or will misbehave
///
/// Exits 1 on an error, so it can be a pre-commit or CI step. It reads no history.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl lint
  agentctl lint .claude/agents --fail-on warning")]
pub struct Args {
    /// Files or folders of agents, skills or commands [default: your own, and this project's]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit 1 on a problem of this severity or worse
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    fail_on: Level,
    /// Print the problems as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let prices = context.env(FolderAccess::Projects)?.prices;
        let is_model = |model: &str| prices.knows(model);
        let paths: Vec<PathBuf> = self.paths.iter().map(|path| context.resolve(path)).collect();
        let report = if paths.is_empty() {
            lint::check_here(&context.cwd, &context.places, &is_model)
        } else {
            lint::check_paths(&paths, &is_model)?
        };
        if self.json {
            console::print_json(&report)?;
        } else {
            console::print(&lint_text::text(&report, &context.cwd, context.view()))?;
        }
        let fails = report.problems.iter().any(|problem| problem.severity >= self.fail_on);
        Ok(if fails { Exit::Findings } else { Exit::Success })
    }
}
