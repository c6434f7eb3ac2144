//! `agentctl cost`.

use anyhow::Result;

use super::window::WindowArgs;
use super::{Context, Exit, console, window};
use crate::cost;
use crate::cost::text::By;
use crate::sys::clock::Window;

/// Where the money goes, and what to change
///
/// Whole sessions and the subagents' part, at list price, from history that outlives the transcripts.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl cost
  agentctl cost 7d --by project
  agentctl cost --since 2026-05-01 --until 2026-05-31")]
#[command(mut_arg("since", window::since_help(default_window())))]
pub struct Args {
    #[command(flatten)]
    window: WindowArgs,
    /// What the table has a row for
    #[arg(long, default_value = "agent")]
    by: By,
    /// How many rows the table shows
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print it as JSON, with every row of all three tables
    #[arg(long)]
    json: bool,
}

fn default_window() -> Window {
    Window::days(30)
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(default_window(), context.now)?;
        let loaded = context.load()?;
        let index = loaded.index()?;
        let account = cost::gather::account(&index, &window)?;
        if self.json {
            console::print_json(cost::json::Cost::new(&account, &window, context.view()))?;
        } else {
            console::print(&cost::text::text(&account, &window, self.by, self.top, context.view()))?;
        }
        context.explain_emptiness(&loaded.store)
    }
}
