//! `agentctl dashboard`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, Exit, console, environment, sessions, verdicts};
use crate::change::archive;
use crate::config::project::FolderAccess;
use crate::context::gather::Question;
use crate::dashboard::breakdown::Breakdown;
use crate::dashboard::page::Dashboard;
use crate::dashboard::{context_chart, removed};
use crate::history::store::Filter;
use crate::history::sync::EventsByFile;
use crate::model::{Id, Kind};
use crate::prune::plan::{Asked, Plan};
use crate::report::trace::Harness;
use crate::summary::overview::Selection;
use crate::sys::clock::{Millis, Window};
use crate::sys::files;
use crate::sys::files::Access;
use crate::usage::UsageIndex;
use crate::{context, cost, dashboard, summary, switches};

/// Write one offline HTML page on agents over time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl dashboard --open
  agentctl --demo dashboard --out demo.html")]
pub struct Args {
    /// Where the page goes [default: dashboard.html in the data folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Hide folder, user and host names, for sharing [default file: dashboard-anonymous.html]
    #[arg(long)]
    anonymous: bool,
    /// Open it in the browser
    #[arg(long)]
    open: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let loaded = context.load_for_verdicts()?;
        let path = match &self.out {
            Some(path) => context.resolve(path),
            // Not the usual file, which the daily job would fill with names again.
            None if self.anonymous => context.places.data.join("dashboard-anonymous.html"),
            None => context.places.dashboard(),
        };
        let access = if self.out.is_some() && self.anonymous { Access::Shared } else { Access::Private };
        write(&loaded.index()?, &path, access, self.anonymous, context)?;
        if self.out.is_none() {
            context.keep_demo_folder();
        }
        if self.open {
            environment::open_in_browser(&path);
        }
        console::print(&format!("Wrote {}\n", context.shown(&path)))
    }
}

pub fn write(
    index: &UsageIndex<'_>,
    path: &Path,
    access: Access,
    is_anonymous: bool,
    context: &Context,
) -> Result<()> {
    let store = index.store;
    let now = context.now;
    let sessions =
        sessions::summaries(Harness::Claude, &Window::all(), EventsByFile::new(), store, index.env, context)?;
    let windows = [Window::days(7), Window::days(30), Window::all()];
    let first = store.reaches_back_to()?.unwrap_or(now).min(now);
    let mut breakdowns = windows
        .each_ref()
        .map(|window| Breakdown::new(window.length.map_or(first, |_| window.start(now)), now));
    let mut paths = Vec::new();
    // A model sometimes gives a file's path in place of an agent's name.
    let mut hide_path = |name: &mut String| {
        let is_defined = || index.inventory.named(&Id::new(Kind::Agent, &*name)).next().is_some();
        if is_anonymous && name.contains(['/', '\\', '~']) && !is_defined() {
            if !paths.contains(name) {
                paths.push(name.clone());
            }
            *name = format!("path {}", paths.iter().position(|path| path == name).unwrap_or(0) + 1);
        }
    };
    let mut overviews = summary::gather::overviews(index, &windows, &Selection::default())?;
    for (name, _) in overviews.iter_mut().flat_map(|overview| &mut overview.agents) {
        hide_path(name);
    }
    store.each_invocation(&Filter::during(Millis::MIN..=now), |mut run| {
        hide_path(&mut run.subagent_type);
        breakdowns.iter_mut().for_each(|breakdown| breakdown.add(&run));
        Ok(())
    })?;
    let mut review = verdicts::review_of(index, &Kind::ALL, None, context)?;
    let question = Question { window: &Window::days(30), project: None, cwd: &context.cwd };
    let costs = context::gather::footprint(index, &review, question)?;
    let context_chart = context_chart::section(&costs);
    review.items.retain(|item| index.inventory.is_listed_agent(item.definition));
    let places = &context.places;
    let plan = Plan::new(&review, Asked::default(), &switches::gather::setup(index, &[Kind::Agent])?);
    let proofs = switches::gather::proofs(index)?;
    let mut archived = Vec::new();
    for entry in archive::list(places).0 {
        let tokens = entry.context_tokens();
        archived.push((entry, tokens));
    }
    let spends = cost::gather::spends_in(index, &windows)?;
    let page = Dashboard {
        plan: &plan,
        taken_out: &removed::list(&archived, &proofs, &places.shorten(places.agents())),
        is_anonymous,
        context_chart,
        overviews: &overviews,
        breakdowns: &breakdowns,
        totals: &spends.iter().map(|spend| spend.totals.clone()).collect::<Vec<_>>(),
        sessions: &sessions,
        knows_projects: index.env.reach == FolderAccess::Projects,
    };
    files::replace(path, access, &dashboard::page::page(&page, context.view().plain()))
}
