//! `agentctl cost`.

use anyhow::Result;

use super::{Context, Exit, console};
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
  agentctl cost 7d --by project")]
pub struct Args {
    /// Hours, days or weeks up to now (24h, 7d, 12w), or `all`
    #[arg(value_name = "WINDOW", default_value = "30d")]
    window: Window,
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

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let loaded = context.load()?;
        let index = loaded.index()?;
        let account = cost::gather::account(&index, &self.window)?;
        if self.json {
            console::print_json(cost::json::Cost::new(&account, &self.window, context.view()))?;
        } else {
            console::print(&cost::text::text(&account, &self.window, self.by, self.top, context.view()))?;
        }
        context.explain_emptiness(&loaded.store)
    }
}
