//! `agentctl summary`.

use std::path::PathBuf;

use anyhow::Result;

use super::window::WindowArgs;
use super::{Context, Exit, console, project, window};
use crate::history::store::Store;
use crate::model::Kind;
use crate::summary;
use crate::summary::overview::{Narrowing, Sort};
use crate::sys::clock::Window;
use crate::sys::fault::fault;
use crate::sys::text::some_of;

/// The most used agents, and those never called
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl summary 7d 30d
  agentctl summary all --sort cost --top 5
  agentctl summary --project . --format markdown")]
#[command(mut_arg("since", window::since_help(default_window())))]
#[command(mut_arg("window", window::several))]
pub struct Args {
    #[command(flatten)]
    window: WindowArgs,
    /// How many agents the table shows
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Count only this project's runs: its folder, or its folder's name
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Count only runs from the machine of this name
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,
    /// What the table is ordered by
    #[arg(long, value_name = "COLUMN", default_value = "calls")]
    sort: Sort,
    /// How to print it
    #[arg(long, default_value = "text")]
    format: SummaryFormat,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SummaryFormat {
    Text,
    Markdown,
    Csv,
    Json,
}

fn default_window() -> Window {
    Window::days(7)
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let windows = self.window.all(default_window(), context.now)?;
        let project = self.project.as_ref().map(|wanted| project::resolve(wanted, context)).transpose()?;
        let loaded = context.load()?;
        if let Some(root) = &project {
            project::warn_if_masked_like_another(root, &loaded)?;
        }
        let index = &loaded.index()?;
        let view = context.view();
        if let Some(wanted) = &self.origin {
            check_origin(wanted, index.store)?;
        }
        let selection = Narrowing { project: project.as_deref(), origin: self.origin.as_deref() };
        let mut overviews = summary::gather::overviews(index, &windows, &selection)?;
        for overview in &mut overviews {
            overview.sort(self.sort);
        }
        match if self.json { SummaryFormat::Json } else { self.format } {
            SummaryFormat::Text => console::print(&summary::text::text(&overviews, self.top, view)),
            SummaryFormat::Markdown => console::print(&summary::text::markdown(&overviews, self.top, view)),
            SummaryFormat::Csv => console::print(&summary::text::csv(&overviews)?),
            SummaryFormat::Json => console::print_json(summary::json::Summary::new(&overviews, view.now)),
        }?;
        let has_other_kinds =
            index.inventory.definitions.iter().any(|definition| definition.kind() != Kind::Agent);
        if has_other_kinds && !self.json && matches!(self.format, SummaryFormat::Text) {
            console::note("\nFor skills, commands, MCP servers and plugins: agentctl context");
        }
        context.explain_emptiness(index.store)
    }
}

pub fn check_origin(wanted: &str, store: &Store) -> Result<()> {
    let known = store.origins()?;
    if known.contains(wanted) {
        return Ok(());
    }
    Err(fault(
        format!("no run has the origin `{wanted}`"),
        format!("history has these: {}", some_of(known, 20)),
    ))
}
