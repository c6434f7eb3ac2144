//! `agentctl dashboard`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, Exit, environment, output, verdicts};
use crate::change::archive;
use crate::config::project::Reach;
use crate::ingest::EventsByFile;
use crate::model::{Id, Kind};
use crate::render::context_chart;
use crate::render::dashboard::{self, Dashboard};
use crate::render::taken_out;
use crate::review::gather::{self, Question, Sources};
use crate::review::overview::Selection;
use crate::review::plan::{Asked, Plan};
use crate::store::Filter;
use crate::sys::clock::{Millis, Window};
use crate::sys::files::{self, Access};
use crate::trace::Harness;
use crate::usage::breakdown::Breakdown;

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
        let loaded = context.load()?;
        let path = match &self.out {
            Some(path) => context.resolve(path),
            // Not the usual file, which the daily job would fill with names again.
            None if self.anonymous => context.places.data.join("dashboard-anonymous.html"),
            None => context.places.dashboard(),
        };
        let access = if self.out.is_some() && self.anonymous { Access::Shared } else { Access::Private };
        write(loaded.sources(), &path, access, self.anonymous, context)?;
        if self.out.is_none() {
            context.keep_demo_folder();
        }
        if self.open {
            environment::open_in_browser(&path);
        }
        output::print(&format!("Wrote {}\n", context.shown(&path)))
    }
}

pub fn write(
    sources: Sources<'_>,
    path: &Path,
    access: Access,
    is_anonymous: bool,
    context: &Context,
) -> Result<()> {
    let store = sources.store;
    let now = context.now;
    let sessions = super::sessions::summaries(
        Harness::Claude,
        &Window::all(),
        EventsByFile::new(),
        store,
        sources.env,
        context,
    )?;
    let windows = [Window::days(7), Window::days(30), Window::all()];
    let first = store.reaches_back_to()?.unwrap_or(now).min(now);
    let mut breakdowns = windows
        .each_ref()
        .map(|window| Breakdown::new(window.length.map_or(first, |_| window.start(now)), now));
    let mut paths = Vec::new();
    // A model sometimes gives a file's path in place of an agent's name.
    let mut hide_path = |name: &mut String| {
        let is_defined = || sources.inventory.named(&Id::new(Kind::Agent, &*name)).next().is_some();
        if is_anonymous && name.contains(['/', '\\', '~']) && !is_defined() {
            if !paths.contains(name) {
                paths.push(name.clone());
            }
            *name = format!("path {}", paths.iter().position(|path| path == name).unwrap_or(0) + 1);
        }
    };
    let mut overviews = sources.overviews(&windows, &Selection::default())?;
    for (name, _) in overviews.iter_mut().flat_map(|overview| &mut overview.agents) {
        hide_path(name);
    }
    store.each_invocation(&Filter::during(Millis::MIN..=now), |mut run| {
        hide_path(&mut run.subagent_type);
        breakdowns.iter_mut().for_each(|breakdown| breakdown.add(&run));
        Ok(())
    })?;
    let mut review = verdicts::review_of(sources, &Kind::ALL, None, context)?;
    let question = Question { window: &Window::days(30), project: None, cwd: &context.cwd };
    let footprint = sources.footprint(&review, &sources.listings()?, question)?;
    let context_chart = context_chart::section(&footprint);
    review.items.retain(|item| sources.inventory.is_listed_agent(item.definition));
    let places = &context.places;
    let plan = Plan::new(&review, Asked::default(), &sources.setup(&[Kind::Agent])?);
    let proofs = gather::proofs(store, places, sources.env.reach, now)?;
    let mut archived = Vec::new();
    for entry in archive::list(places).0 {
        let tokens = entry.context_tokens();
        archived.push((entry, tokens));
    }
    let page = Dashboard {
        plan: &plan,
        taken_out: &taken_out::list(&archived, &proofs, &places.shorten(places.agents())),
        is_anonymous,
        context_chart,
        overviews: &overviews,
        breakdowns: &breakdowns,
        totals: &sources.totals(&windows)?,
        sessions: &sessions,
        knows_projects: sources.env.reach == Reach::Projects,
    };
    files::replace(path, access, &dashboard::page(&page, context.view().plain()))
}
