//! `agentctl cost`.

use std::path::PathBuf;

use anyhow::Result;

use super::project;
use super::window::WindowArgs;
use super::{Context, Exit, console, window};
use crate::cost::gather::{Depth, Selection};
use crate::cost::limits;
use crate::cost::text::By;
use crate::model::next_step::NextStep;
use crate::status::gather::unless_a_file_is_bad;
use crate::sys::clock::Window;
use crate::usage::UsageIndex;
use crate::{cost, tune};

/// Where the money or the usage limit went, and why
///
/// The total against the period before, who spent it and on what. It is at list price, from history that outlives the transcripts.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl cost
  agentctl cost 7d --by limit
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
        if let Some(root) = &project {
            project::warn_if_masked_like_another(root, &loaded)?;
        }
        let index = loaded.index()?;
        if let Some(wanted) = &self.origin {
            super::summary::check_origin(wanted, &loaded.store)?;
        }
        let selection = Selection { project: project.as_deref(), origin: self.origin.as_deref() };
        let depth = if self.json || self.by.is_some() { Depth::Details } else { Depth::Totals };
        let account = cost::gather::account(&index, &window, selection, depth)?;
        let (hits, view) = (&account.spend.limits_hit, context.view());
        if self.json {
            let limit_uses = limits::uses(hits, index.store, index.env)?;
            console::print_json(cost::json::CostJson::new(&account, &window, &limit_uses, view))?;
        } else if let Some(by) = self.by {
            let shown = if by == By::Limit { &hits[hits.len().saturating_sub(self.top)..] } else { &[] };
            let limit_uses = limits::uses(shown, index.store, index.env)?;
            console::print(&cost::text::text(&account, &window, by, &limit_uses, self.top, view))?;
        } else {
            // `tune` looks at the recent sessions of every project on this machine, so its saving would not fit a
            // narrower bill, or one from an earlier time.
            let is_whole = project.is_none() && self.origin.is_none();
            let is_recent = account.spend.has_spent_in(&tune::default_window().range(context.now));
            let tip = if is_whole && is_recent { largest_saving(&index, context)? } else { None };
            console::print(&cost::overview::text(&account, &window, tip.as_ref(), view))?;
        }
        context.explain_emptiness(&loaded.store)
    }
}

/// As `status` words it. A file that `tune` cannot read is for `tune` to report.
fn largest_saving(index: &UsageIndex<'_>, context: &Context) -> Result<Option<NextStep>> {
    let findings = tune::gather::notable_findings(index, context.view());
    let steps = unless_a_file_is_bad(findings)?
        .map(|findings| tune::next_steps::tuning_steps(&findings, &context.places));
    let savings = steps.into_iter().flatten().filter(|step| step.saving_usd.is_some());
    Ok(savings.max_by(|a, b| a.saving_usd.unwrap_or(0.0).total_cmp(&b.saving_usd.unwrap_or(0.0))))
}
