//! Which agents run on a more expensive model than anyone chose, and the line that would change it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::{WORTH_READING_SHARE, WORTH_READING_USD};
use crate::config::families::{Families, Family};
use crate::config::prices;
use crate::config::prices::Prices;
use crate::history::run_cost::RunCost;
use crate::history::tally::RunStats;
use crate::inventory::Definition;
use crate::model::Kind;
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;

/// What is suggested in place of any more expensive family.
const THRIFTY_FAMILY: &str = "sonnet";
/// After this many runs on the right model, the matter counts as settled.
const RUNS_TO_SETTLE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AdviceKind {
    InheritsModel,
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

pub struct Advice<'a> {
    pub agent: String,
    pub kind: AdviceKind,
    pub model_source: ModelSource<'a>,
    /// What the file declares, or what it should.
    pub wanted_model: String,
    /// Of the runs that were not on that model.
    pub runs: u64,
    /// Those among them whose call chose the model.
    pub runs_by_request: u64,
    /// What those would have saved, which no edit of the agent gains, and the skills that made the calls.
    pub saving_by_request_usd: f64,
    pub asking_skills: BTreeSet<String>,
    pub ran_on: BTreeSet<String>,
    pub cost_usd: f64,
    /// Their tokens on that model.
    pub wanted_usd: f64,
    last_run: Millis,
    /// When each run on the wanted model began.
    right_runs: Vec<Millis>,
}

pub struct Adviser<'a> {
    prices: &'a Prices,
    families: Families,
    found: HashMap<(String, Option<PathBuf>), Advice<'a>>,
}

/// The model that an agent should be on.
struct Wanted<'f> {
    kind: AdviceKind,
    /// As a user would write it.
    word: &'f str,
    priced_as: &'f str,
    is_met: bool,
}

impl<'a> ModelSource<'a> {
    /// `None` unless it is sure which file a run came from. Another machine's runs came from its own files.
    pub fn of(run: &Invocation, index: &'a UsageIndex<'_>) -> Option<Self> {
        let stats = RunStats::from(run);
        // Advice is about the file that would be picked today.
        let mut files = index.definitions_of(&stats, Millis::MAX);
        files.retain(|definition| definition.kind() == Kind::Agent);
        match files[..] {
            _ if stats.is_imported => None,
            [] => Self::of_built_in(stats.agent),
            [only] if !only.is_disabled() => Some(Self::File(only)),
            _ => None,
        }
    }

    /// `None` for a built-in agent that has its own model, or that always takes the session's.
    pub fn of_built_in(name: &str) -> Option<Self> {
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

    fn is_settled(&self) -> bool {
        // Runs from before the file's last edit say nothing of what it does now.
        let since =
            self.model_source.definition().map_or(self.last_run, |file| file.modified.max(self.last_run));
        let since = if self.kind == AdviceKind::InheritsModel { since } else { self.last_run };
        self.right_runs.iter().filter(|ts| **ts >= since).count()
            >= if self.was_edited_since() { 1 } else { RUNS_TO_SETTLE }
    }

    fn difference_usd(&self) -> f64 {
        match self.kind {
            AdviceKind::InheritsModel => self.cost_usd - self.wanted_usd,
            AdviceKind::ModelDiffers => (self.cost_usd - self.wanted_usd).abs(),
        }
    }
}

impl<'a> Adviser<'a> {
    pub fn new(prices: &'a Prices) -> Self {
        Self { prices, families: Families::new(prices), found: HashMap::new() }
    }

    pub fn add_run(&mut self, index: &'a UsageIndex<'_>, run: &Invocation, cost: &RunCost) {
        if let Some(source) = ModelSource::of(run, index) {
            self.add(run, cost, source);
        }
    }

    pub fn add(&mut self, run: &Invocation, cost: &RunCost, model_source: ModelSource<'a>) {
        let Some(served) = run.model.as_deref() else { return };
        let Some(wanted) = wanted(model_source.declared_model(), served, &self.families) else { return };
        let Some(wanted_usd) = cost.on(wanted.priced_as, self.prices) else { return };
        let agent = model_source.definition().map_or(run.subagent_type.as_str(), Definition::name);
        let key = (agent.to_owned(), model_source.definition().map(|file| file.path().to_owned()));
        let advice = self.found.entry(key).or_insert_with(|| Advice {
            agent: agent.into(),
            kind: wanted.kind,
            model_source,
            wanted_model: wanted.word.into(),
            runs: 0,
            runs_by_request: 0,
            saving_by_request_usd: 0.0,
            asking_skills: BTreeSet::new(),
            ran_on: BTreeSet::new(),
            cost_usd: 0.0,
            wanted_usd: 0.0,
            last_run: Millis::MIN,
            right_runs: Vec::new(),
        });
        if wanted.is_met {
            advice.right_runs.push(run.ts);
            return;
        }
        advice.runs += 1;
        if chooses_its_model(run) {
            advice.runs_by_request += 1;
            advice.saving_by_request_usd += cost.usd - wanted_usd;
            advice.asking_skills.extend(run.skill.clone());
        }
        advice.ran_on.insert(served.into());
        advice.cost_usd += cost.usd;
        advice.wanted_usd += wanted_usd;
        advice.last_run = advice.last_run.max(run.ts);
    }

    /// What is still open and worth reading, the most valuable first.
    pub fn finish(self, subagents_usd: f64) -> Vec<Advice<'a>> {
        let least = WORTH_READING_USD.max(subagents_usd * WORTH_READING_SHARE);
        let mut all: Vec<Advice<'a>> = self.found.into_values().collect();
        all.retain(|advice| advice.difference_usd() >= least && !advice.is_settled());
        all.sort_by_key(|advice| {
            (advice.agent.clone(), advice.model_source.definition().map(Definition::path))
        });
        all.sort_by(|a, b| b.saving_usd().unwrap_or(0.0).total_cmp(&a.saving_usd().unwrap_or(0.0)));
        all
    }
}

/// Whether the call gave a `model`, which beats the agent's file and the settings.
pub fn chooses_its_model(run: &Invocation) -> bool {
    run.requested_model.as_ref().is_some_and(|model| model != "inherit")
}

/// `None` where a gateway's own model served it, which an alias may well have been mapped to.
fn wanted<'f>(declared: Option<&'f str>, served: &str, families: &'f Families) -> Option<Wanted<'f>> {
    let served_family: &Family = families.of(served)?;
    let Some(word) = declared else {
        let thrifty = families.named(THRIFTY_FAMILY)?;
        return Some(Wanted {
            kind: AdviceKind::InheritsModel,
            word: THRIFTY_FAMILY,
            priced_as: &thrifty.newest,
            is_met: !thrifty.is_cheaper_than(served_family),
        });
    };
    let kind = AdviceKind::ModelDiffers;
    Some(match families.named(word.to_ascii_lowercase().trim_end_matches("[1m]")) {
        Some(family) => {
            Wanted { kind, word, priced_as: &family.newest, is_met: family.name == served_family.name }
        }
        None => {
            Wanted { kind, word, priced_as: word, is_met: prices::plain_id(word) == prices::plain_id(served) }
        }
    })
}
