//! `agentctl rescue`.

use anyhow::Result;

use super::window::WindowArgs;
use super::{Context, Exit, console, window};
use crate::config::project::FolderAccess;
use crate::rescue;

/// Runs that were cut off, and how to continue each
///
/// Lists the runs that a usage limit, any other API error, a stall or Claude Code's exit cut off with work done, the
/// most expensive first. It starts nothing: paste a session's command to continue its runs.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl rescue
  agentctl rescue --since 30d --json")]
#[command(mut_arg("since", window::since_help(rescue::default_window())))]
pub struct Args {
    #[command(flatten)]
    window: WindowArgs,
    /// Print the runs as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(rescue::default_window(), context.now)?;
        let env = context.env(FolderAccess::Projects)?;
        let store = context.store(env)?;
        let runs = rescue::gather::cut_off_runs(&store, env, window.range(context.now), None)?;
        if self.json {
            return console::print_json(rescue::json::Rescue::new(&runs, &context.places));
        }
        console::print(&rescue::text::list(&runs, &window, context.view()))?;
        context.explain_emptiness(&store)
    }
}
