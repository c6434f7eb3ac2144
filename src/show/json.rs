//! `show --json`.

use serde::{Serialize, Serializer};

use super::agent::AgentDetails;
use super::extension::ExtensionDetails;
use super::obstacle_text;
use super::obstacle_text::Explained;
use super::tool_calls::ToolCallCounts;
use crate::context::json::ItemJson;
use crate::cost::json::AgentCost;
use crate::history::tally::Tally;
use crate::model::Kind;
use crate::model::problem::ProblemKind;
use crate::model::startup::Startup;
use crate::output::View;
use crate::problems::AgentProblem;
use crate::problems::similar::SimilarRuns;
use crate::prune::json::Judged;
use crate::prune::text::reasons;
use crate::summary::json::Used;
use crate::sys::clock;
use crate::tune::profile::weekly_calls;

#[derive(Serialize)]
pub struct Show<'a> {
    #[serde(flatten)]
    used: Used<'a>,
    #[serde(flatten)]
    judged: Judged,
    description: Option<&'a str>,
    model: Option<&'a str>,
    tools: Option<&'a [String]>,
    p95_duration_ms: Option<u64>,
    weekly_calls: Vec<u64>,
    #[serde(serialize_with = "as_map")]
    models: &'a [(String, u64)],
    #[serde(serialize_with = "as_map")]
    tools_used: &'a [(String, u64)],
    tools_never_used: &'a [String],
    kind: Kind,
    obstacles: Vec<Explained>,
    #[serde(flatten)]
    cost: AgentCost<'a>,
    #[serde(flatten)]
    tool_calls: ToolCallCounts,
    startup: Option<&'a Startup>,
    problems: Vec<ProblemJson<'a>>,
    similar_runs: &'a [SimilarRuns],
}

#[derive(Serialize)]
struct ProblemJson<'a> {
    kind: ProblemKind,
    subject: Option<&'a str>,
    runs: u64,
    last_seen: String,
    fix: &'a str,
    session_id: &'a str,
}

impl<'a> Show<'a> {
    pub fn new(shown: &'a AgentDetails<'a>, view: View<'_>) -> Self {
        let tally: Tally = shown.runs.iter().collect();
        let agent = shown.item.and_then(|item| item.definition.agent());
        let problem = |(problem, fix): &'a (AgentProblem, String)| ProblemJson {
            kind: problem.kind,
            subject: problem.subject.as_deref(),
            runs: problem.runs,
            last_seen: clock::iso(problem.last.ts),
            fix,
            session_id: &problem.last.session_id,
        };
        Self {
            problems: shown.problems.iter().map(problem).collect(),
            similar_runs: &shown.similar_runs,
            used: Used::new(shown.name, &tally),
            judged: shown.item.map(|item| Judged::new(item, shown.limits, view)).unwrap_or_default(),
            description: agent.map(|agent| agent.description.as_str()),
            model: agent.and_then(|agent| agent.model.as_deref()),
            tools: agent.and_then(|agent| agent.tools.as_deref()),
            p95_duration_ms: tally.p95_ms(),
            weekly_calls: weekly_calls(shown.runs, view.now).into(),
            models: &shown.profile.models,
            tools_used: &shown.profile.tools_used,
            tools_never_used: &shown.profile.tools_never_used,
            kind: Kind::Agent,
            startup: shown.startup.as_ref(),
            obstacles: obstacle_text::explain_all(&shown.obstacles, view),
            tool_calls: ToolCallCounts::new(shown.runs),
            cost: AgentCost::new(&shown.account, view),
        }
    }
}

#[derive(Serialize)]
pub struct Extension<'a> {
    #[serde(flatten)]
    item: ItemJson<'a>,
    description: Option<&'a str>,
    refusals: usize,
    parts: Vec<ItemJson<'a>>,
    notes: Vec<String>,
    obstacles: Vec<Explained>,
}

impl<'a> Extension<'a> {
    pub fn new(shown: &'a ExtensionDetails<'a>, view: View<'_>) -> Self {
        let notes = shown.row.item.iter().flat_map(|item| &item.notes);
        Self {
            item: ItemJson::new(shown.row, shown.limits, view),
            description: shown.row.definition().and_then(|definition| definition.description()),
            refusals: shown.uses.iter().filter(|line| !line.counts()).count(),
            parts: shown.parts().map(|part| ItemJson::new(part, shown.limits, view)).collect(),
            notes: notes.map(|note| reasons::note(note, view)).collect(),
            obstacles: obstacle_text::explain_all(&shown.obstacles, view),
        }
    }
}

fn as_map<S: Serializer>(counts: &[(String, u64)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(counts.iter().cloned())
}
