//! `agentctl dashboard`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Exit, console, environment, sessions, status, verdicts};
use crate::change::archive;
use crate::config::project::FolderAccess;
use crate::dashboard::breakdown::Breakdown;
use crate::dashboard::page::Dashboard;
use crate::dashboard::{context_chart, opening, removed};
use crate::history::store::summaries::WantedSummaries;
use crate::history::sync::EventsByFile;
use crate::model::{Id, Kind};
use crate::report::trace::Harness;
use crate::status::gather::Survey;
use crate::status::text::Spenders;
use crate::status::{MOST_AGENTS, Standing};
use crate::summary::overview::{Narrowing, Overview};
use crate::sys::clock::Window;
use crate::sys::files;
use crate::sys::files::Access;
use crate::usage::UsageIndex;
use crate::{cost, dashboard, summary, switches};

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
        let index = &loaded.index()?;
        let review = verdicts::review_of(index, &Kind::ALL, None, context)?;
        let survey = Survey::new(index, &review, &context.cwd)?;
        let status = status::work_out(index, Some(&survey), context)?;
        let overviews = summary::gather::overviews(index, &windows(), &Narrowing::default())?;
        files::replace(&path, access, &page(index, &survey, &status, overviews, self.anonymous, context)?)?;
        if self.out.is_none() {
            context.keep_demo_folder();
        }
        if self.open {
            environment::open_in_browser(&path);
        }
        console::print(&format!("Wrote {}\n", context.shown(&path)))
    }
}

/// One for each view of the page.
pub fn windows() -> [Window; 3] {
    [Window::days(7), Window::days(30), Window::all()]
}

/// `overviews` are those of the [`windows`].
pub fn page(
    index: &UsageIndex<'_>,
    survey: &Survey<'_>,
    status: &Standing<'_>,
    mut overviews: Vec<Overview<'_>>,
    is_anonymous: bool,
    context: &Context,
) -> Result<String> {
    let store = index.store;
    let now = context.now;
    let sessions = sessions::summaries(
        Harness::Claude,
        &Window::all(),
        WantedSummaries::WithSeriousFindings,
        EventsByFile::new(),
        store,
        index.env,
        context,
    )?;
    let windows = windows();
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
    for (name, _) in overviews.iter_mut().flat_map(|overview| &mut overview.agents) {
        hide_path(name);
    }
    let spends = cost::gather::spends_in(index, &windows, |run| {
        let mut agent = run.subagent_type.clone();
        hide_path(&mut agent);
        for breakdown in &mut breakdowns {
            breakdown.add_run(run, &agent);
        }
    })?;
    for (breakdown, spend) in breakdowns.iter_mut().zip(&spends) {
        breakdown.add_bill(spend, &mut hide_path);
    }
    let spenders = Spenders::new(status, MOST_AGENTS, &mut hide_path);
    let mut agents: Vec<_> = survey.agents.review.items.iter().collect();
    agents.retain(|item| index.inventory.is_listed_agent(item.definition));
    let places = &context.places;
    let proofs = switches::proof::proofs(index)?;
    let mut archived = Vec::new();
    for entry in archive::list(places).0 {
        let tokens = index.inventory.scale.correct(entry.context_tokens());
        archived.push((entry, tokens));
    }
    let page = Dashboard {
        opening: opening::section(status, &spenders, is_anonymous),
        plan: &survey.agents,
        agents: &agents,
        taken_out: &removed::list(&archived, &proofs, &places.shorten(places.agents())),
        is_anonymous,
        context_chart: context_chart::section(&survey.costs),
        overviews: &overviews,
        breakdowns: &breakdowns,
        spends: &spends,
        sessions: &sessions,
        knows_projects: index.env.reach == FolderAccess::Projects,
    };
    Ok(dashboard::page::page(&page, context.view().plain()))
}
