//! `agentctl cost`.

use std::path::PathBuf;

use anyhow::Result;

use super::project;
use super::window::WindowArgs;
use super::{Context, Exit, console, window};
use crate::cost;
use crate::cost::gather::Selection;
use crate::cost::text::By;
use crate::sys::clock::Window;

/// Where the money went, and why
///
/// The total against the period before, who spent it and on what. It is at list price, from history that outlives the transcripts.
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
    /// Show one table in full
    #[arg(long)]
    by: Option<By>,
    /// Count only this project: its folder, or its folder's name
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Count only the machine of this name
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,
    /// How many rows the table shows
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print it as JSON, with every table
    #[arg(long)]
    json: bool,
}

fn default_window() -> Window {
    Window::days(30)
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(default_window(), context.now)?;
        let project = self.project.as_ref().map(|wanted| project::resolve(wanted, context)).transpose()?;
        let loaded = context.load()?;
        let index = loaded.index()?;
        if let Some(wanted) = &self.origin {
            super::summary::check_origin(wanted, &loaded.store)?;
        }
        let selection = Selection { project: project.as_deref(), origin: self.origin.as_deref() };
        let account = cost::gather::account(&index, &window, selection)?;
        if self.json {
            console::print_json(cost::json::Cost::new(&account, &window, context.view()))?;
        } else if let Some(by) = self.by {
            console::print(&cost::text::text(&account, &window, by, self.top, context.view()))?;
        } else {
            console::print(&cost::overview::text(&account, &window, context.view()))?;
        }
        context.explain_emptiness(&loaded.store)
    }
}
