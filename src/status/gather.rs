//! Asks each feature for its next steps.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::Standing;
use crate::config::project::FolderAccess;
use crate::context::gather::Question;
use crate::context::rows::ContextCosts;
use crate::cost::gather::{Depth, Selection};
use crate::history::store;
use crate::history::store::repair;
use crate::inventory::Key;
use crate::model::Kind;
use crate::model::next_step::{Concern, NextStep};
use crate::output::View;
use crate::prune::Review;
use crate::prune::plan::{Asked, Effect, Plan};
use crate::usage::UsageIndex;
use crate::{context, cost, problems, prune, rescue, switches, tune};

/// What follows from a review of every kind. `status` and the dashboard both read it.
pub struct Survey<'a> {
    /// Over the last 30 days.
    pub costs: ContextCosts<'a>,
    /// That of a plain `prune`.
    pub agents: Plan<'a>,
    /// That of `--kind all`, where it can be known and would take more.
    everything: Option<Plan<'a>>,
}

impl<'a> Survey<'a> {
    pub fn new(index: &'a UsageIndex<'_>, review: &'a Review<'a>, cwd: &Path) -> Result<Self> {
        let setup = switches::setup::Setup::gather(index, &Kind::ALL)?;
        let everything = (index.env.reach == FolderAccess::Projects)
            .then(|| Plan::new(review, Asked { kinds: Some(&Kind::ALL), project: None }, &setup))
            .filter(|plan| Effect::of_removing(&plan.taken_by_yes()).switched > 0);
        let question = Question { window: &tune::default_window(), project: None, cwd };
        let costs = context::gather::footprint(index, review, question)?;
        Ok(Self { costs, agents: Plan::new(review, Asked::default(), &setup), everything })
    }

    fn next_steps(&self, bill_usd: f64, view: View<'_>) -> Vec<NextStep> {
        let costs: HashMap<&Key, f64> =
            self.costs.rows.iter().filter_map(|row| Some((&row.definition()?.key, row.idle_usd))).collect();
        let removal = prune::next_steps::removal(
            self.everything.as_ref().unwrap_or(&self.agents),
            |item| costs.get(&item.definition.key).copied().unwrap_or(0.0),
            view.places,
        );
        let mut steps = Vec::from_iter(
            removal.or_else(|| context::next_steps::idle_context(&self.costs, bill_usd, view.places)),
        );
        steps.extend(prune::next_steps::broken_files(self.agents.review, view.places));
        steps.extend(prune::next_steps::failing_servers(self.agents.review, view.places));
        steps
    }
}

/// `survey` is `None` where the review failed. `recording` is what `install` has to say.
pub fn status<'a>(
    index: &'a UsageIndex<'_>,
    survey: Option<&Survey<'_>>,
    recording: Option<NextStep>,
    view: View<'_>,
) -> Result<Standing<'a>> {
    let (store, env, places) = (index.store, index.env, view.places);
    let window = super::window();
    let account = cost::gather::account(index, &window, Selection::default(), Depth::Totals)?;
    let cannot_run = |command: &str| {
        let message = format!("`{command}` cannot read one of its files, and will say which.");
        vec![NextStep::new(Concern::BrokenFile, message, places.command(command))]
    };
    let mut steps = Vec::from_iter(recording);
    let cut_off = rescue::gather::cut_off_runs(store, env, rescue::default_window().range(env.now), None)?;
    steps.extend(rescue::next_steps::rescue_step(&cut_off, places));
    let hooks = context::hooks::gather(index, window.range(env.now), |_| true)?;
    steps.extend(context::next_steps::failing_hook(&hooks, &window, places));
    let findings = unless_a_file_is_bad(tune::gather::notable_findings(index, view))?;
    let bill_usd = findings.as_ref().map_or(0.0, |findings| findings.bill_usd);
    steps.extend(survey.map_or_else(|| cannot_run("prune"), |survey| survey.next_steps(bill_usd, view)));
    steps.extend(
        findings
            .map_or_else(|| cannot_run("tune"), |findings| tune::next_steps::tuning_steps(&findings, places)),
    );
    steps.extend(cost::next_steps::limits_hit(&account, &window, places));
    steps.extend(cost::next_steps::unusual_bill(&account, &window, places));
    steps.extend(problems::next_steps::worst(index)?);
    Ok(Standing::new(account, store.newest_record()?.or(store.reaches_back_to()?), steps))
}

/// A typo in one feature's file must not hide the others' news. Damage to history is still an error, since the
/// caller repairs that and asks again.
pub fn unless_a_file_is_bad<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if store::is_corruption(&error) || repair::is_repairable(&error) => Err(error),
        outcome => Ok(outcome.ok()),
    }
}
