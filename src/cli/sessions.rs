//! `agentctl sessions`.

use std::collections::HashMap;

use anyhow::Result;

use super::console::AT_A_TERMINAL;
use super::order::SortOrder;
use super::window::WindowArgs;
use super::{Context, Exit, console, environment, window};
use crate::config::Env;
use crate::config::project::FolderAccess;
use crate::history::store::Store;
use crate::history::store::summaries::WantedSummaries;
use crate::history::sync::EventsByFile;
use crate::report::summary::SessionSummary;
use crate::report::trace::Harness;
use crate::report::{cache, sessions};
use crate::sys::clock::Window;
use crate::transcripts::dsh;

/// Sessions with their findings, and what fails most
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl sessions --since 30d
  agentctl sessions --source dsh")]
#[command(mut_arg("since", window::since_help(default_window())))]
pub struct Args {
    #[command(flatten)]
    window: WindowArgs,
    /// Claude Code's sessions, or DeepSeek Harness's
    #[arg(long, default_value = "claude")]
    source: Harness,
    /// What the list is ordered by
    #[arg(long, value_name = "COLUMN", default_value = "time")]
    sort: SortOrder,
    /// List only the last N [default: 20 at a terminal, all when piped]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print every session's summary as JSON
    #[arg(long)]
    json: bool,
}

fn default_window() -> Window {
    Window::days(7)
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(default_window(), context.now)?;
        let env = context.env(FolderAccess::Projects)?;
        let view = context.view();
        let since = (self.source == Harness::Claude).then(|| window.start(context.now));
        let (store, events) = context.store_with_events(env, since)?;
        let mut all = summaries(self.source, &window, WantedSummaries::All, events, &store, env, context)?;
        self.sort.sort(&mut all, |session| session.amount().usd);
        let usual = if view.is_terminal && !self.json { AT_A_TERMINAL } else { usize::MAX };
        let shown = &all[all.len().saturating_sub(self.limit.unwrap_or(usual))..];
        if self.json {
            return console::print_json(sessions::json::Sessions::new(shown));
        }
        // What is piped may end up in a file, and scripts count on a line a session.
        let titles = if view.is_terminal { titles(shown, &store)? } else { HashMap::new() };
        let list = sessions::List { all: &all, shown, pick: self.sort.pick(), titles, window: &window };
        console::print(&sessions::text(&list, view))?;
        if all.is_empty() && self.source == Harness::Dsh {
            console::note(&format!(
                "Looked in {}; DSH_HOME names another folder.",
                environment::dsh_home(context).display()
            ));
            return Ok(Exit::Success);
        }
        context.explain_emptiness(&store)
    }
}

fn titles<'a>(sessions: &'a [SessionSummary], store: &Store) -> Result<HashMap<&'a str, String>> {
    let mut titles = HashMap::new();
    for session in sessions {
        let title = store.session_head(&session.session_id)?.and_then(|head| head.span.title);
        if let Some(title) = title.filter(|title| !title.is_empty()) {
            titles.insert(session.session_id.as_str(), title);
        }
    }
    Ok(titles)
}

/// The summaries of a window, made anew for the sessions that have changed.
pub fn summaries(
    source: Harness,
    window: &Window,
    wanted: WantedSummaries,
    events: EventsByFile,
    store: &Store,
    env: Env<'_>,
    context: &Context,
) -> Result<Vec<SessionSummary>> {
    let time = window.range(context.now);
    let progress = console::Progress::new("Checking sessions");
    let show = |done, total| progress.show(done, total);
    let found = match source {
        Harness::Claude => cache::of_claude(store, events, time, wanted, env, &show)?,
        Harness::Dsh => {
            cache::of_dsh(store, &dsh::discover(&environment::dsh_home(context)), time, env, &show)?
        }
    };
    drop(progress);
    for error in &found.errors {
        console::warning(&format!("{error:#}"));
    }
    Ok(found.sessions)
}
