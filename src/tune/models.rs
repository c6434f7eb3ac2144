//! Which agents run on a more expensive model than anyone chose, and the line that would change it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::linked_files::LinkedFiles;
use super::provider::{Aliases, as_served};
use super::settings::{FolderId, Folders, SUBAGENT_MODEL};
use super::{WORTH_READING_SHARE, WORTH_READING_USD};
use crate::config::families::{Families, Family};
use crate::config::prices;
use crate::history::run_cost::RunCost;
use crate::history::tally::RunStats;
use crate::inventory::Definition;
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;

/// What is suggested in place of any more expensive family.
pub const THRIFTY_FAMILY: &str = "sonnet";
/// After this many runs on the right model, the matter counts as settled.
const RUNS_TO_SETTLE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AdviceKind {
    /// It names no model, and so runs on the session's.
    InheritsModel,
    /// It names a model, but ran on another.
    ModelDiffers,
}

/// Where an agent's model is chosen.
#[derive(Clone, Copy)]
pub enum ModelSource<'a> {
    File(&'a Definition),
    /// `CLAUDE_CODE_SUBAGENT_MODEL`, which only some built-in agents heed.
    Variable,
    /// A file of the built-in agent's name, which takes its place.
    NewFile,
}

/// About the runs of one agent that were not on the model that it should be on.
pub struct Advice<'a> {
    pub agent: String,
    pub kind: AdviceKind,
    pub model_source: ModelSource<'a>,
    /// What the file declares, or what it should.
    pub wanted_model: String,
    /// The models that this word means for the user. Projects can differ.
    pub priced_as: BTreeSet<String>,
    pub runs: u64,
    /// Those among them whose call chose the model, and the skills that made the calls.
    pub runs_by_request: u64,
    pub asking_skills: BTreeSet<String>,
    /// Those that an edit of the agent's file or the user's settings would have moved, and their saving.
    pub runs_in_reach: u64,
    pub saving_in_reach_usd: f64,
    pub ran_on: BTreeSet<String>,
    pub cost_usd: f64,
    /// What their tokens would have cost on the wanted model.
    pub wanted_usd: f64,
    /// Some of their tokens were not recorded.
    pub is_lower_bound: bool,
    last_run: Millis,
}

/// Why an agent that ran gets no advice.
pub enum NoAdvice {
    /// No run of it was on a priced Claude model.
    NothingToCompare,
    RanOnTheRightModel(AdviceKind),
    /// The user's variable asks for a cheap model by now.
    VariableIsSet,
    /// Its latest runs were on the right model.
    Settled,
    /// With the models that the wanted word means for this user.
    SavesNothing(BTreeSet<String>),
    /// With the least that is worth reading.
    SavesTooLittle(f64),
}

/// Collects runs, and prices them at the end, since only then is it known what each alias means.
pub struct Adviser<'a, 'e> {
    index: &'a UsageIndex<'e>,
    pub(super) families: Families,
    pub(super) linked_files: LinkedFiles<'e>,
    pub(super) folders: Folders<'e>,
    aliases: Aliases,
    /// By name and file, since projects can each have an agent of one name.
    agents: BTreeMap<(String, Option<&'e Path>), AgentRuns<'e>>,
}

struct AgentRuns<'a> {
    source: ModelSource<'a>,
    on_other_models: Vec<RunOnOtherModel>,
    /// When each run on the wanted model began.
    right_runs: Vec<Millis>,
    /// Some runs were left out, because the variable that would be advised is set by now.
    has_runs_before_the_variable: bool,
}

struct RunOnOtherModel {
    ts: Millis,
    model: String,
    folder: FolderId,
    cost: RunCost,
    is_fully_counted: bool,
    /// Its call gave a `model`.
    is_by_request: bool,
    skill: Option<String>,
}

impl<'a> ModelSource<'a> {
    /// `None` for a built-in agent that has its own model, or that always takes the session's.
    fn for_built_in(name: &str) -> Option<Self> {
        match name {
            "general-purpose" | "claude" | "workflow-subagent" => Some(Self::Variable),
            "Explore" | "Plan" => Some(Self::NewFile),
            _ => None,
        }
    }

    pub fn definition(self) -> Option<&'a Definition> {
        match self {
            Self::File(definition) => Some(definition),
            _ => None,
        }
    }

    /// Whether `CLAUDE_CODE_SUBAGENT_MODEL` decides its model, where that is set.
    pub fn follows_the_variable(self) -> bool {
        match self {
            Self::File(file) => file.agent().is_some_and(|agent| agent.model.is_none()),
            Self::Variable => true,
            Self::NewFile => false,
        }
    }

    fn declared_model(self) -> Option<&'a str> {
        let model = self.definition()?.agent()?.model.as_deref()?.trim();
        Some(model).filter(|model| !model.is_empty() && !model.eq_ignore_ascii_case("inherit"))
    }

    /// The model that the agent should be on, as a user would write it.
    fn wanted_model(self) -> &'a str {
        self.declared_model().unwrap_or(THRIFTY_FAMILY)
    }

    fn advice_kind(self) -> AdviceKind {
        if self.declared_model().is_some() { AdviceKind::ModelDiffers } else { AdviceKind::InheritsModel }
    }

    pub fn line_of(self, key: &str) -> Option<usize> {
        let keys = &self.definition()?.agent()?.keys;
        keys.iter().rfind(|(name, _)| name == key).map(|(_, line)| *line)
    }

    /// The `model` line, or where a new one can go.
    pub fn line(self) -> Option<usize> {
        self.line_of("model").or_else(|| self.line_of("name"))
    }
}

impl Advice<'_> {
    /// `None` where the wanted model is the more expensive one.
    pub fn saving_usd(&self) -> Option<f64> {
        Some(prices::round(self.cost_usd - self.wanted_usd)).filter(|saving| *saving > 0.0)
    }

    pub fn was_edited_since(&self) -> bool {
        self.model_source.definition().is_some_and(|file| file.modified > self.last_run)
    }

    /// Whether enough runs have been on the right model since the last that was not.
    fn is_settled(&self, right_runs: &[Millis]) -> bool {
        let mut since = self.last_run;
        // A file that names no model today may have named one before its last edit, so the runs until then
        // say nothing of what it does now.
        if let (AdviceKind::InheritsModel, Some(file)) = (self.kind, self.model_source.definition()) {
            since = since.max(file.modified);
        }
        let right_runs_since = right_runs.iter().filter(|ts| **ts >= since).count();
        // An edit of the file explains the change, so one run is enough to confirm it.
        let runs_needed = if self.was_edited_since() { 1 } else { RUNS_TO_SETTLE };
        right_runs_since >= runs_needed
    }

    /// An agent that runs on a cheaper model than it names is worth a word too.
    fn difference_usd(&self) -> f64 {
        match self.kind {
            AdviceKind::InheritsModel => self.cost_usd - self.wanted_usd,
            AdviceKind::ModelDiffers => (self.cost_usd - self.wanted_usd).abs(),
        }
    }
}

impl<'a, 'e> Adviser<'a, 'e> {
    pub fn new(index: &'a UsageIndex<'e>) -> Self {
        Self {
            index,
            families: Families::new(index.env.prices),
            linked_files: LinkedFiles::new(index.inventory),
            folders: Folders::new(index.inventory, index.env),
            aliases: Aliases::default(),
            agents: BTreeMap::new(),
        }
    }

    /// `None` unless it is sure which file a run came from. Another machine's runs came from its own files.
    pub(super) fn source_of(&self, run: &Invocation) -> Option<ModelSource<'e>> {
        let stats = RunStats::from(run);
        if stats.is_imported {
            return None;
        }
        // Advice is about the file that would be picked today.
        let definitions = self.index.definitions_of(&stats, Millis::MAX);
        match self.linked_files.distinct(&definitions)[..] {
            [] => ModelSource::for_built_in(stats.agent),
            [only] if !definitions[0].is_disabled() => Some(ModelSource::File(only)),
            _ => None,
        }
    }

    pub(super) fn folder_of(&mut self, run: &Invocation) -> FolderId {
        self.folders.find(run.session_cwd.as_deref().or(run.cwd.as_deref()), run.project.as_deref())
    }

    pub fn add_run(&mut self, run: &Invocation, cost: &RunCost) {
        if let Some(source) = self.source_of(run) {
            self.add(run, Some(cost), source);
        }
    }

    pub(super) fn add(&mut self, run: &Invocation, cost: Option<&RunCost>, source: ModelSource<'e>) {
        let folder = self.folder_of(run);
        self.note_alias(run, source, folder);
        let is_right = run.model.as_deref().and_then(|served| self.is_right_model(served, source));
        let is_by_request = chooses_its_model(run);
        let would_move_today =
            source.follows_the_variable() && !is_by_request && self.is_variable_cheap(folder);

        let file = source.definition();
        let name = file.map_or(run.subagent_type.as_str(), Definition::name);
        let runs =
            self.agents.entry((name.into(), file.map(Definition::path))).or_insert_with(|| AgentRuns {
                source,
                on_other_models: Vec::new(),
                right_runs: Vec::new(),
                has_runs_before_the_variable: false,
            });
        let (Some(is_right), Some(model), Some(cost)) = (is_right, &run.model, cost) else { return };
        if is_right {
            runs.right_runs.push(run.ts);
        } else if would_move_today {
            runs.has_runs_before_the_variable = true;
        } else {
            runs.on_other_models.push(RunOnOtherModel {
                ts: run.ts,
                model: as_served(model, run.cloud).into(),
                folder,
                cost: cost.clone(),
                is_fully_counted: run.tokens_complete,
                is_by_request,
                skill: run.skill.clone(),
            });
        }
    }

    /// A run that asked for an alias and got a model of that family shows what the alias means.
    fn note_alias(&mut self, run: &Invocation, source: ModelSource<'_>, folder: FolderId) {
        let is_of_todays_file = source.definition().is_some_and(|file| file.modified <= run.ts);
        let by_call = run.requested_model.as_deref().filter(|_| chooses_its_model(run));
        let asked_for = by_call.or(source.declared_model().filter(|_| is_of_todays_file));
        if let (Some(alias), Some(served)) = (asked_for, &run.model)
            && let Some(family) = self.families.family_of(served)
            && alias.eq_ignore_ascii_case(&family.name)
        {
            self.aliases.note(family, &as_served(served, run.cloud), run.ts, self.folders.get(folder));
        }
    }

    /// `None` where a gateway's own model served the run, since an alias may well have been mapped to that.
    fn is_right_model(&self, served: &str, source: ModelSource<'_>) -> Option<bool> {
        let served_family = self.families.family_of(served)?;
        let Some(declared) = source.declared_model() else {
            return Some(!self.families.named(THRIFTY_FAMILY)?.is_cheaper_than(served_family));
        };
        Some(match self.family_with_alias(declared) {
            Some(family) => family.name == served_family.name,
            None => prices::plain_id(declared) == prices::plain_id(served),
        })
    }

    fn family_with_alias(&self, word: &str) -> Option<&Family> {
        self.families.named(word.to_ascii_lowercase().trim_end_matches("[1m]"))
    }

    /// Whether `CLAUDE_CODE_SUBAGENT_MODEL` asks for a model that is no more expensive than we would.
    fn is_variable_cheap(&self, folder: FolderId) -> bool {
        let Some(set) = self.folders.get(folder).in_effect(SUBAGENT_MODEL) else { return false };
        let family = self.family_with_alias(&set.value).or_else(|| self.families.family_of(&set.value));
        match (self.families.named(THRIFTY_FAMILY), family) {
            (Some(thrifty), Some(family)) => !thrifty.is_cheaper_than(family),
            _ => false,
        }
    }

    /// The model that a `model` line with this word would get, in a folder whose runs `served` answers.
    pub(super) fn meaning(&self, word: &str, served: &str, folder: FolderId) -> String {
        match self.family_with_alias(word) {
            Some(family) => {
                self.aliases.meaning(family, served, self.folders.get(folder), self.index.env.prices)
            }
            None => word.into(),
        }
    }

    /// What is still open and worth reading, the most valuable first.
    pub fn finish(&self, subagents_usd: f64) -> Vec<Advice<'e>> {
        let outcomes = self.outcomes(subagents_usd).into_iter();
        let mut all: Vec<Advice<'e>> = outcomes.filter_map(|(_, outcome)| outcome.ok()).collect();
        all.sort_by(|a, b| b.saving_usd().unwrap_or(0.0).total_cmp(&a.saving_usd().unwrap_or(0.0)));
        all
    }

    /// Each agent that ran, by name, with its advice or the reason why it has none.
    pub(super) fn outcomes(&self, subagents_usd: f64) -> Vec<(&str, Result<Advice<'e>, NoAdvice>)> {
        let least_usd = WORTH_READING_USD.max(subagents_usd * WORTH_READING_SHARE);
        let agents = self.agents.iter();
        agents.map(|((name, _), runs)| (name.as_str(), self.judge(name, runs, least_usd))).collect()
    }

    fn judge(&self, agent: &str, runs: &AgentRuns<'e>, least_usd: f64) -> Result<Advice<'e>, NoAdvice> {
        let advice = self.price(agent, runs);
        if advice.runs == 0 {
            return Err(if runs.has_runs_before_the_variable {
                NoAdvice::VariableIsSet
            } else if runs.right_runs.is_empty() {
                NoAdvice::NothingToCompare
            } else {
                NoAdvice::RanOnTheRightModel(advice.kind)
            });
        }
        if advice.is_settled(&runs.right_runs) {
            Err(NoAdvice::Settled)
        } else if advice.difference_usd() >= least_usd {
            Ok(advice)
        } else if advice.saving_usd().is_none() {
            Err(NoAdvice::SavesNothing(advice.priced_as))
        } else {
            Err(NoAdvice::SavesTooLittle(least_usd))
        }
    }

    /// Sums up the runs that were on another model, each priced on the wanted one too.
    fn price(&self, agent: &str, runs: &AgentRuns<'e>) -> Advice<'e> {
        let source = runs.source;
        let mut advice = Advice {
            agent: agent.into(),
            kind: source.advice_kind(),
            model_source: source,
            wanted_model: source.wanted_model().into(),
            priced_as: BTreeSet::new(),
            runs: 0,
            runs_by_request: 0,
            asking_skills: BTreeSet::new(),
            runs_in_reach: 0,
            saving_in_reach_usd: 0.0,
            ran_on: BTreeSet::new(),
            cost_usd: 0.0,
            wanted_usd: 0.0,
            is_lower_bound: false,
            last_run: Millis::MIN,
        };
        // Most runs share their model and folder with many others.
        let mut meanings: BTreeMap<(&str, FolderId), String> = BTreeMap::new();
        for run in &runs.on_other_models {
            let wanted = meanings
                .entry((&run.model, run.folder))
                .or_insert_with(|| self.meaning(source.wanted_model(), &run.model, run.folder));
            let Some(wanted_usd) = run.cost.on(wanted, self.index.env.prices) else { continue };
            advice.runs += 1;
            advice.priced_as.insert(wanted.clone());
            advice.ran_on.insert(run.model.clone());
            advice.cost_usd += run.cost.usd;
            advice.wanted_usd += wanted_usd;
            advice.is_lower_bound |= !run.is_fully_counted;
            advice.last_run = advice.last_run.max(run.ts);

            let is_overridden = matches!(source, ModelSource::Variable)
                && self.folders.get(run.folder).override_of(SUBAGENT_MODEL).is_some();
            if run.is_by_request {
                advice.runs_by_request += 1;
                advice.asking_skills.extend(run.skill.clone());
            } else if !is_overridden {
                advice.runs_in_reach += 1;
                advice.saving_in_reach_usd += run.cost.usd - wanted_usd;
            }
        }
        advice
    }
}

/// Whether the call gave a `model`, which beats the agent's file and the settings.
pub fn chooses_its_model(run: &Invocation) -> bool {
    run.requested_model.as_ref().is_some_and(|model| model != "inherit")
}
