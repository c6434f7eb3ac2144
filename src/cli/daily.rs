//! `agentctl daily`. It opens no project folder: macOS denies that to a scheduled job, or hangs it.

use anyhow::Result;

use super::{Context, Exit, console, dashboard, index, verdicts};
use crate::config::project::FolderAccess;
use crate::install::doctor::DAILY_OK;
use crate::output::markdown;
use crate::summary;
use crate::summary::overview::Selection;
use crate::sys::clock::Window;
use crate::sys::files::Access;
use crate::sys::text::one_line;
use crate::sys::{clock, files};

/// What the scheduler runs: sync, summary, index and dashboard
///
/// Writes the 7d and 30d summary to logs/agent-usage-latest.md in the Claude folder. A failure leaves
/// the last good summary, and shows up in `agentctl doctor`.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.refuse_demo("daily")?;
        let done = refresh_everything(context);
        let outcome = match &done {
            Ok(()) => DAILY_OK.into(),
            Err(error) => format!("failed: {}", one_line(&format!("{error:#}"))),
        };
        // Kept outside the database, which may be what failed.
        let log = context.places.daily_log();
        files::check_regular(&log)?;
        let noted =
            files::replace(&log, Access::Private, &format!("{} {outcome}\n", clock::iso(context.now)));
        done.and(noted)?;
        console::print(&format!("Wrote {}\n", context.view().path(context.places.daily_summary())))
    }
}

fn refresh_everything(context: &Context) -> Result<()> {
    let places = &context.places;
    let env = context.env(FolderAccess::ClaudeFolderOnly)?;
    let loaded = context.load_with(context.synced_store(env)?, env, None)?;
    let index = &loaded.index()?;
    let overviews =
        summary::gather::overviews(index, &[Window::days(7), Window::days(30)], &Selection::default())?;
    let view = context.view().plain();
    // The review's own failure is reported below, after the summary is safe.
    let steps = verdicts::next_steps(index, view, context).unwrap_or_default();
    let text = summary::text::text(&overviews, 10, view);
    let mut page = format!(
        "# Agent usage, {}\n\n{}\nAgents defined in projects are not in the 0-call lists; `agentctl summary` has them.\n",
        clock::local_minute(context.now),
        markdown::fenced(&text),
    );
    if !steps.is_empty() {
        page += &format!("\n{}", markdown::fenced(steps.trim_start()));
    }
    files::replace(&places.daily_summary(), Access::Private, &page)?;
    // This also refreshes the session summaries, which the dashboard lists.
    dashboard::write(index, &places.dashboard(), Access::Private, false, context)?;
    index::refresh(&places.agents(), context)
}
