//! Checks whether an edit by `tune` took effect and helped, by comparing the runs before it with those after.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::models::{ModelSource, chooses_its_model};
use super::profile::grants;
use super::replay::{COMPACT_WINDOW, COMPACTS_AT};
use super::settings::{SUBAGENT_CACHE, SUBAGENT_MODEL};
use super::significance::{self, FailureCount, Trend};
use crate::change::frontmatter_edit;
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::config::families::Families;
use crate::config::prices;
use crate::history::parts;
use crate::history::requests::{Payer, PricedRequest, SessionFamily};
use crate::history::store::Store;
use crate::history::tally::RunStats;
use crate::model::Cause;
use crate::model::invocation::{Invocation, Status};
use crate::model::{ANSWERING_TOOLS, Actor};
use crate::sys::clock::{DAY, Millis};
use crate::sys::files::real_path;
use crate::usage::UsageIndex;

/// Runs from longer before a change are not compared with it.
pub const LOOK_BACK: Millis = 30 * DAY;
/// A compaction well below the window's threshold is one that the user asked for.
const SMALLEST_AUTOMATIC_COMPACTION: u64 = COMPACTS_AT * 4 / 5;

pub struct EditCheck {
    pub edit: KeyEdit,
    pub at: Millis,
    /// The paths by which agents load from the edited file. Links can make that several.
    agent_paths: Vec<PathBuf>,
    /// How many changes `restore --last` would undo before this one.
    pub later_changes: usize,
    /// From the latest run that shows whether the edit was at work.
    sign: Option<SignOfEffect>,
    pub before: Sample,
    pub after: Sample,
    /// Tools that the agent has called since, and no longer has.
    pub missing_tools: BTreeSet<String>,
    /// The latest run after the change.
    latest: Option<LatestRun>,
}

/// Ordered by time, so that `max` keeps the newest. The same holds for [`LatestRun`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SignOfEffect {
    ts: Millis,
    took_effect: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LatestRun {
    ts: Millis,
    session: String,
    agent_id: String,
}

#[derive(Default)]
pub struct Sample {
    /// Of the runs that have a price.
    costs: Vec<f64>,
    runs: usize,
    failed: usize,
}

#[derive(Serialize)]
pub struct Figures {
    pub runs: usize,
    pub failed: usize,
    pub median_cost_usd: Option<f64>,
}

impl Sample {
    fn add(&mut self, usd: Option<f64>, has_failed: bool) {
        self.costs.extend(usd);
        self.runs += 1;
        self.failed += usize::from(has_failed);
    }

    fn failures(&self) -> FailureCount {
        FailureCount { failed: self.failed, runs: self.runs }
    }

    pub fn figures(&self) -> Figures {
        Figures { runs: self.runs, failed: self.failed, median_cost_usd: prices::median(&self.costs) }
    }
}

impl EditCheck {
    pub fn new(edit: KeyEdit, at: Millis, later_changes: usize, index: &UsageIndex<'_>) -> Self {
        let edited = real_path(&index.env.places.expand(&edit.file));
        let mut agent_paths = Vec::new();
        // The agent may have been renamed since, so its file is looked for by path.
        if edit.is_of_frontmatter() {
            let paths = index.inventory.agents().map(|file| file.path());
            agent_paths.extend(paths.filter(|path| real_path(path) == edited).map(PathBuf::from));
        }
        let (before, after, missing_tools) = Default::default();
        Self { edit, at, agent_paths, later_changes, sign: None, before, after, missing_tools, latest: None }
    }

    /// Whether the edit applies to this run, whose model is chosen in `source`.
    pub fn is_about(&self, run: &Invocation, source: Option<ModelSource<'_>>) -> bool {
        if self.edit.key == SUBAGENT_CACHE.key {
            // This machine's setting did not apply to another machine's runs.
            !RunStats::from(run).is_imported
        } else if self.edit.key == SUBAGENT_MODEL.key {
            source.is_some_and(ModelSource::follows_the_variable)
        } else {
            let file = source.and_then(ModelSource::definition);
            file.is_some_and(|file| self.agent_paths.iter().any(|path| path == file.path()))
        }
    }

    /// Whether it compares whole sessions, as it does for a setting of the main conversation. Every other edit
    /// names an agent, but for that of the subagents' cache.
    pub fn is_of_sessions(&self) -> bool {
        self.edit.agent.is_none() && self.edit.key != SUBAGENT_CACHE.key
    }

    /// `None` until a later run gives a sign either way.
    pub fn took_effect(&self) -> Option<bool> {
        self.sign.map(|sign| sign.took_effect)
    }

    pub fn cost(&self) -> Trend {
        significance::compare_costs(&self.before.costs, &self.after.costs)
    }

    pub fn failures(&self) -> Trend {
        significance::compare_failures(self.before.failures(), self.after.failures())
    }

    pub fn has_done_harm(&self) -> bool {
        self.failures() == Trend::Higher || self.cost() == Trend::Higher || !self.missing_tools.is_empty()
    }

    pub fn add_run(
        &mut self,
        run: &Invocation,
        session_began: Millis,
        requests: &[&PricedRequest],
        families: &Families,
    ) {
        // A `model` in the call beats the edit, so such a run says nothing about it.
        let is_beside_the_point =
            self.edit.kind == Tuning::Model && chooses_its_model(run) || was_unlucky(run);
        if run.status == Status::Running || run.ts < self.at - LOOK_BACK || is_beside_the_point {
            return;
        }
        if run.ts < self.at {
            self.before.add(run.cost_usd, run.failed);
            return;
        }
        let shows = if self.edit.kind == Tuning::Model {
            let is_wanted =
                |model: &str| families.family_of(model).is_some_and(|family| self.edit.value == *family.name);
            run.model.as_deref().map(is_wanted)
        } else {
            self.shown_by(requests)
        };
        // A session that still has the old list may call a removed tool with success. That too shows a need for it.
        if let Some(entries) = new_tools(&self.edit) {
            for tool in run.tools_used.iter().flat_map(|tools| tools.keys()) {
                if !is_among(entries, tool) && !ANSWERING_TOOLS.contains(&tool.as_str()) {
                    self.missing_tools.insert(tool.clone());
                }
            }
        }
        // A session that was open at the change may have kept the old value. So its runs count only where they
        // show the new one.
        if session_began >= self.at || shows == Some(true) {
            self.note_sign(run.ts, shows);
            self.after.add(run.cost_usd, run.failed);
            let this = run.agent_id.clone().map(|agent_id| LatestRun {
                ts: run.ts,
                session: run.session_id.clone(),
                agent_id,
            });
            self.latest = self.latest.take().max(this);
        }
    }

    /// A session counts as failed if any of its runs did.
    pub fn add_sessions(&mut self, family: &SessionFamily) {
        for conversation in
            family.conversations.iter().filter(|conversation| conversation.actor == Actor::Main)
        {
            let session = &family.sessions[conversation.session];
            let own: Vec<&PricedRequest> =
                conversation.requests.iter().filter(|priced| priced.payer == Payer::Main).collect();
            if own.is_empty() || session.began < self.at - LOOK_BACK {
                continue;
            }
            // The sum is `None` if any request has no price.
            let usd: Option<f64> = own.iter().map(|priced| priced.usd.as_ref().ok()).sum();
            let has_failed =
                family.runs.iter().any(|run| run.failed && !was_unlucky(run) && run.session_id == session.id);
            if session.began < self.at {
                self.before.add(usd, has_failed);
            } else {
                self.note_sign(session.began, self.shown_by(&own));
                self.after.add(usd, has_failed);
            }
        }
    }

    fn note_sign(&mut self, ts: Millis, took_effect: Option<bool>) {
        self.sign = self.sign.max(took_effect.map(|took_effect| SignOfEffect { ts, took_effect }));
    }

    /// Whether these requests show the setting at work. `None` where they would look the same either way.
    fn shown_by(&self, requests: &[&PricedRequest]) -> Option<bool> {
        let tokens = || requests.iter().map(|priced| priced.request.tokens);
        match self.edit.kind {
            Tuning::CacheTtl => tokens()
                .find(|tokens| tokens.cache_write > 0)
                .map(|tokens| tokens.is_kept_for_an_hour() == (self.edit.value == "1h")),
            Tuning::CompactEarlier if tokens().any(|tokens| tokens.prompt() > COMPACT_WINDOW) => Some(false),
            Tuning::CompactEarlier => {
                let compacts = |pair: &[&PricedRequest]| {
                    pair[0].request.tokens.prompt() > SMALLEST_AUTOMATIC_COMPACTION
                        && parts::is_compaction(&pair[0].request, &pair[1].request)
                };
                requests.windows(2).any(compacts).then_some(true)
            }
            Tuning::Model | Tuning::Tools => None,
        }
    }

    /// Concludes the check of an edit of `tools`, once all runs have been added.
    pub fn finish(&mut self, store: &Store) -> Result<()> {
        let Some(entries) = new_tools(&self.edit) else { return Ok(()) };
        // A shorter list shows in the tools that the latest run was sent.
        if let Some(run) = &self.latest
            && let Some(opening) =
                store.opening_with_snapshot(&run.session, &Actor::Agent(run.agent_id.clone()))?
        {
            // Claude Code adds the tools that an agent answers with.
            let mut sent = opening.tools.keys().filter(|tool| !ANSWERING_TOOLS.contains(&tool.as_str()));
            self.sign =
                Some(SignOfEffect { ts: run.ts, took_effect: sent.all(|tool| is_among(entries, tool)) });
        }
        // A tool that its old list lacked too is not missing because of the change. The journal has that list
        // as lines of frontmatter, so they are put into a file to be read.
        let old_file = format!(
            "---\nname: old\ndescription: Old.\n{}---\n",
            self.edit.replaced.as_deref().unwrap_or_default()
        );
        if let Some(Value::Array(old)) = frontmatter_edit::value_of(&old_file, "tools") {
            self.missing_tools.retain(|tool| is_among(&old, tool));
        }
        Ok(())
    }
}

/// Whether a limit, an outage or an exit cut it off, which says nothing about an edit. A request that the provider
/// refused as wrong does, since the edit may have asked for what the provider lacks.
fn was_unlucky(run: &Invocation) -> bool {
    let is_passing = |cause: Cause| !matches!(cause, Cause::Http(400 | 403 | 404 | 413 | 422));
    run.is_cut_off() && run.cause.is_some_and(is_passing)
}

/// The list that an edit of `tools` wrote. No other edit's value is a list.
fn new_tools(edit: &KeyEdit) -> Option<&Vec<Value>> {
    edit.value.as_array()
}

fn is_among(entries: &[Value], tool: &str) -> bool {
    entries.iter().filter_map(Value::as_str).any(|entry| grants(entry, tool))
}
