//! `cost --json`, and the part of `show --json` that is about cost.

use serde::Serialize;

use super::agent_spend::{AgentSpend, Outlier};
use super::gather::Account;
use super::limits::LimitUse;
use super::remarks;
use super::spend::{Rebuilds, SessionSpend};
use super::totals::{Amount, Totals};
use crate::config::families::Families;
use crate::config::prices::round;
use crate::history::parts::{Parts, RebuildCause};
use crate::model::limit::LimitKind;
use crate::output::View;
use crate::sys::clock;
use crate::sys::clock::Window;
use crate::tune::model_text;
use crate::tune::models::{Advice, AdviceKind};

const MOST_SESSIONS: usize = 50;

#[derive(Serialize)]
pub struct CostJson<'a> {
    window: &'a str,
    #[serde(flatten)]
    totals: Amounts,
    /// What a lower bound leaves out.
    note: Option<String>,
    agents: Vec<Agent<'a>>,
    models: Vec<Group<'a>>,
    projects: Vec<Group<'a>>,
    outliers: Vec<OutlierRow<'a>>,
    advice: Vec<AdviceRow<'a>>,
    main_usd: Option<f64>,
    /// Of agent files that no call explains.
    unclaimed_usd: Option<f64>,
    parts: Parts,
    tools: Vec<ToolJson<'a>>,
    rebuilds: Vec<RebuildJson>,
    days: Vec<DayJson>,
    sessions: Vec<SessionJson<'a>>,
    skills: Vec<SkillJson<'a>>,
    previous: Option<PreviousJson>,
    changes: Vec<ChangeJson<'a>>,
    limits: Vec<LimitJson<'a>>,
}

#[derive(Serialize)]
struct LimitJson<'a> {
    at: String,
    resets_at: Option<String>,
    kind: LimitKind,
    window_start: String,
    total_usd: Option<f64>,
    subagents_usd: Option<f64>,
    tokens: u64,
    is_lower_bound: bool,
    session_id: Option<&'a str>,
    runs_cut_off: u64,
    sessions: Vec<SpenderJson<'a>>,
    agents: Vec<SpenderJson<'a>>,
}

#[derive(Serialize)]
struct SpenderJson<'a> {
    name: &'a str,
    cost_usd: Option<f64>,
    tokens: u64,
}

#[derive(Serialize)]
struct ToolJson<'a> {
    name: &'a str,
    cost_usd: f64,
}

#[derive(Serialize)]
struct RebuildJson {
    cause: RebuildCause,
    count: u64,
    cost_usd: f64,
}

#[derive(Serialize)]
struct DayJson {
    date: String,
    #[serde(flatten)]
    amounts: Amounts,
}

#[derive(Serialize)]
struct SessionJson<'a> {
    session_id: &'a str,
    project: Option<&'a str>,
    cost_usd: Option<f64>,
}

#[derive(Serialize)]
struct SkillJson<'a> {
    name: Option<&'a str>,
    runs: u64,
    subagents_usd: Option<f64>,
}

#[derive(Serialize)]
struct PreviousJson {
    #[serde(flatten)]
    amounts: Amounts,
    parts: Parts,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    name: &'a str,
    change_usd: f64,
}

#[derive(Serialize)]
pub struct AgentCost<'a> {
    parts: Parts,
    cost_per_run_usd: Option<f64>,
    alternatives: Vec<CheaperModelJson>,
    outliers: Vec<OutlierRow<'a>>,
    advice: Vec<AdviceRow<'a>>,
}

#[derive(Serialize)]
struct Amounts {
    total_usd: Option<f64>,
    subagents_usd: Option<f64>,
    runs: u64,
    is_lower_bound: bool,
    tokens: u64,
}

#[derive(Serialize)]
struct Group<'a> {
    name: &'a str,
    #[serde(flatten)]
    amounts: Amounts,
}

#[derive(Serialize)]
struct Agent<'a> {
    name: &'a str,
    runs: u64,
    cost_usd: Option<f64>,
    cost_per_run_usd: Option<f64>,
    median_usd: Option<f64>,
    is_lower_bound: bool,
    model: Option<&'a str>,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    input_usd: f64,
    output_usd: f64,
    cache_read_usd: f64,
    cache_write_usd: f64,
    other_usd: f64,
    alternatives: Vec<CheaperModelJson>,
}

#[derive(Serialize)]
struct CheaperModelJson {
    model: String,
    cost_usd: f64,
}

#[derive(Serialize)]
struct OutlierRow<'a> {
    agent: &'a str,
    ts: String,
    session_id: &'a str,
    tool_use_id: &'a str,
    cost_usd: f64,
    median_usd: f64,
}

#[derive(Serialize)]
struct AdviceRow<'a> {
    agent: &'a str,
    kind: AdviceKind,
    message: String,
    path: String,
    line: Option<usize>,
    model: &'a str,
    runs: u64,
    cost_usd: f64,
    saving_usd: Option<f64>,
}

impl<'a> CostJson<'a> {
    pub fn new(
        account: &'a Account<'_>,
        window: &'a Window,
        limit_uses: &'a [LimitUse<'a>],
        view: View<'_>,
    ) -> Self {
        let spend = &account.spend;
        let group = |(name, totals)| Group { name, amounts: Amounts::new(totals) };
        let agent = |(name, agent)| Agent::new(name, agent, &spend.families);
        let rebuild =
            |(cause, Rebuilds { count, usd, .. })| RebuildJson { cause, count, cost_usd: round(usd) };
        let session = |(session_id, session): (_, &'a SessionSpend)| SessionJson {
            session_id,
            project: session.project.as_deref(),
            cost_usd: session.totals.total_usd(),
        };
        let skill = |(name, totals): (_, &Totals)| SkillJson {
            name,
            runs: totals.subagents.calls,
            subagents_usd: totals.subagents_usd(),
        };
        let previous = account.previous.as_ref();
        let changes = previous.map(|previous| spend.changes_since(previous)).unwrap_or_default();
        Self {
            window: &window.label,
            totals: Amounts::new(&spend.totals),
            note: remarks::gaps(&spend.totals, str::to_owned),
            agents: spend.agents().into_iter().map(agent).collect(),
            models: spend.models().into_iter().map(group).collect(),
            main_usd: spend.totals.main.usd.map(round),
            unclaimed_usd: spend.totals.unclaimed.usd.map(round),
            parts: spend.totals.parts,
            tools: spend.tools().into_iter().map(|(name, cost_usd)| ToolJson { name, cost_usd }).collect(),
            rebuilds: spend.rebuild_causes().into_iter().map(rebuild).collect(),
            days: spend
                .days()
                .into_iter()
                .map(|(date, totals)| DayJson { date, amounts: Amounts::new(totals) })
                .collect(),
            sessions: spend.sessions().into_iter().take(MOST_SESSIONS).map(session).collect(),
            skills: spend.skills().into_iter().map(skill).collect(),
            previous: previous.map(|spend| PreviousJson {
                amounts: Amounts::new(&spend.totals),
                parts: spend.totals.parts,
            }),
            changes: changes.into_iter().map(|(name, change_usd)| ChangeJson { name, change_usd }).collect(),
            limits: limit_uses.iter().map(LimitJson::new).collect(),
            projects: spend.projects().into_iter().map(group).collect(),
            outliers: spend.outliers().into_iter().map(OutlierRow::new).collect(),
            advice: account.advice.iter().map(|advice| AdviceRow::new(advice, view)).collect(),
        }
    }
}

impl<'a> AgentCost<'a> {
    pub fn new(account: &'a Account<'_>, view: View<'_>) -> Self {
        let spend = &account.spend;
        let agent = spend.agents().first().map(|(_, agent)| *agent);
        Self {
            parts: spend.totals.parts,
            cost_per_run_usd: agent.and_then(AgentSpend::cost_per_run_usd),
            alternatives: agent.map(|agent| alternatives(agent, &spend.families)).unwrap_or_default(),
            outliers: spend.outliers().into_iter().map(OutlierRow::new).collect(),
            advice: account.advice.iter().map(|advice| AdviceRow::new(advice, view)).collect(),
        }
    }
}

impl<'a> LimitJson<'a> {
    fn new(usage: &'a LimitUse<'a>) -> Self {
        let usd = |amount: Amount| if amount.is_nothing() { Some(0.0) } else { amount.usd.map(round) };
        let spender = |(name, amount): (&'a str, Amount)| SpenderJson {
            name,
            cost_usd: usd(amount),
            tokens: amount.tokens,
        };
        Self {
            at: clock::iso(usage.hit.at),
            resets_at: usage.hit.resets_at.map(clock::iso),
            kind: usage.hit.kind,
            window_start: clock::iso(*usage.hit.window().start()),
            total_usd: usd(usage.total),
            subagents_usd: usd(usage.subagents),
            tokens: usage.total.tokens,
            is_lower_bound: usage.total.is_lower_bound,
            session_id: usage.sessions().first().map(|(id, _)| *id),
            runs_cut_off: usage.runs_cut_off,
            sessions: usage.sessions().into_iter().take(MOST_SESSIONS).map(spender).collect(),
            agents: usage.spenders().into_iter().map(spender).collect(),
        }
    }
}

impl Amounts {
    fn new(totals: &Totals) -> Self {
        Self {
            total_usd: totals.total_usd(),
            subagents_usd: totals.subagents_usd(),
            runs: totals.subagents.calls,
            is_lower_bound: !totals.is_complete(),
            tokens: totals.tokens.total(),
        }
    }
}

impl<'a> Agent<'a> {
    fn new(name: &'a str, agent: &'a AgentSpend, families: &Families) -> Self {
        Self {
            name,
            runs: agent.tally.calls,
            cost_usd: agent.tally.cost_usd(),
            cost_per_run_usd: agent.cost_per_run_usd(),
            median_usd: agent.median_usd(),
            is_lower_bound: !agent.tally.is_complete(),
            model: agent.model(),
            input_tokens: agent.tokens.input,
            output_tokens: agent.tokens.output,
            cache_read_tokens: agent.tokens.cache_read,
            cache_write_tokens: agent.tokens.cache_write,
            input_usd: round(agent.split.input),
            output_usd: round(agent.split.output),
            cache_read_usd: round(agent.split.cache_read),
            cache_write_usd: round(agent.split.cache_write),
            other_usd: round(agent.split.other),
            alternatives: alternatives(agent, families),
        }
    }
}

fn alternatives(agent: &AgentSpend, families: &Families) -> Vec<CheaperModelJson> {
    let all = agent.alternatives(families).into_iter();
    all.map(|on| CheaperModelJson { model: on.family.newest, cost_usd: on.usd }).collect()
}

impl<'a> OutlierRow<'a> {
    fn new(outlier: Outlier<'a>) -> Self {
        Self {
            agent: &outlier.run.subagent_type,
            ts: clock::iso(outlier.run.ts),
            session_id: &outlier.run.session_id,
            tool_use_id: &outlier.run.tool_use_id,
            cost_usd: outlier.usd,
            median_usd: outlier.median_usd,
        }
    }
}

impl<'a> AdviceRow<'a> {
    fn new(advice: &'a Advice<'_>, view: View<'_>) -> Self {
        Self {
            agent: &advice.agent,
            kind: advice.kind,
            message: format!(
                "{} {} {}",
                advice.agent,
                model_text::finding(advice),
                model_text::remedy(advice, view)
            ),
            path: model_text::file_to_edit(advice, view).to_string_lossy().into(),
            line: advice.model_source.line(),
            model: &advice.wanted_model,
            runs: advice.runs,
            cost_usd: round(advice.cost_usd),
            saving_usd: advice.saving_usd(),
        }
    }
}
