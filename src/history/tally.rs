//! Totals over invocations.

use std::collections::BTreeSet;

use crate::config::prices;
use crate::model::invocation::{Invocation, LineSource, Status};
use crate::sys::clock::Millis;

/// The part of an invocation that totals need. History reads a million of these without allocating.
#[derive(Clone, Copy)]
pub struct RunStats<'a> {
    pub ts: Millis,
    pub agent: &'a str,
    /// Where the session was started.
    pub cwd: Option<&'a str>,
    pub project: Option<&'a str>,
    pub origin: Option<&'a str>,
    pub is_imported: bool,
    pub status: Status,
    pub failed: bool,
    pub is_cut_off: bool,
    pub tool_calls: u64,
    /// Those that failed or were denied.
    pub bad_tool_calls: u64,
    pub duration_ms: Option<u64>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub gap: Gap<'a>,
}

/// What an invocation's tokens and cost leave out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap<'a> {
    None,
    NoTranscript,
    LowerBound,
    Unpriced(&'a str),
}

impl<'a> From<&'a Invocation> for RunStats<'a> {
    fn from(run: &'a Invocation) -> Self {
        let tokens = run.total_tokens();
        let gap = match (tokens, run.cost_usd) {
            (None, _) if run.did_work() => Gap::NoTranscript,
            (Some(_), None) => Gap::Unpriced(
                run.unpriced_models.first().or(run.model.as_ref()).map_or("(unnamed)", |model| model),
            ),
            (Some(_), _) if !run.tokens_complete => Gap::LowerBound,
            _ => Gap::None,
        };
        Self {
            ts: run.ts,
            agent: &run.subagent_type,
            cwd: run.session_cwd.as_deref().or(run.cwd.as_deref()),
            project: run.project.as_deref(),
            origin: run.origin.as_deref(),
            is_imported: run.source == LineSource::Import,
            status: run.status,
            failed: run.failed,
            is_cut_off: run.is_cut_off(),
            tool_calls: run.tool_calls.unwrap_or(0),
            bad_tool_calls: run
                .failed_tool_calls
                .saturating_add(run.denied_tool_calls)
                .min(run.tool_calls.unwrap_or(0)),
            duration_ms: run.true_duration(),
            tokens,
            cost_usd: run.cost_usd,
            gap,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub calls: u64,
    /// Runs with the status `error`. Text and pages count `failed`.
    pub errors: u64,
    pub failed: u64,
    /// The part of `failed` that was not the agents' own doing.
    pub cut_off: u64,
    pub tool_calls: u64,
    pub bad_tool_calls: u64,
    pub denied: u64,
    pub running: u64,
    pub last_used: Option<Millis>,
    /// `None` until some run's are known.
    pub tokens: Option<u64>,
    cost_usd: Option<f64>,
    durations: Vec<u64>,
    pub without_transcript: u64,
    pub lower_bounds: u64,
    pub unpriced: u64,
    pub unpriced_models: BTreeSet<String>,
}

impl Tally {
    pub fn add(&mut self, run: &RunStats<'_>) {
        self.calls += 1;
        self.errors += u64::from(run.status == Status::Error);
        self.failed += u64::from(run.failed);
        self.cut_off += u64::from(run.is_cut_off);
        self.tool_calls = self.tool_calls.saturating_add(run.tool_calls);
        self.bad_tool_calls = self.bad_tool_calls.saturating_add(run.bad_tool_calls);
        self.denied += u64::from(run.status == Status::Denied);
        self.running += u64::from(run.status == Status::Running);
        self.last_used = self.last_used.max(Some(run.ts));
        self.tokens = self.tokens.into_iter().chain(run.tokens).reduce(u64::saturating_add);
        self.cost_usd = self.cost_usd.into_iter().chain(run.cost_usd).reduce(|sum, cost| sum + cost);
        self.durations.extend(run.duration_ms);
        match run.gap {
            Gap::None => {}
            Gap::NoTranscript => self.without_transcript += 1,
            Gap::LowerBound => self.lower_bounds += 1,
            Gap::Unpriced(model) => {
                self.unpriced += 1;
                if !self.unpriced_models.contains(model) {
                    self.unpriced_models.insert(model.into());
                }
            }
        }
    }

    /// The runs that failed of themselves.
    pub fn own_failures(&self) -> u64 {
        self.failed.saturating_sub(self.cut_off)
    }

    /// The share of its tool calls that failed or were denied. `None` where it is not known to have made any.
    pub fn bad_tool_call_share(&self) -> Option<f64> {
        (self.tool_calls > 0).then(|| self.bad_tool_calls as f64 / self.tool_calls as f64)
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.cost_usd.map(prices::round)
    }

    /// Whether the cost leaves nothing out.
    pub fn is_complete(&self) -> bool {
        self.without_transcript + self.lower_bounds + self.unpriced == 0
    }

    pub fn median_ms(&self) -> Option<u64> {
        let count = self.durations.len();
        Some(self.ranked(count.checked_sub(1)? / 2).midpoint(self.ranked(count / 2)))
    }

    /// By the nearest rank.
    pub fn p95_ms(&self) -> Option<u64> {
        Some(self.ranked((self.durations.len() * 95).div_ceil(100).checked_sub(1)?))
    }

    fn ranked(&self, rank: usize) -> u64 {
        *self.durations.clone().select_nth_unstable(rank).1
    }
}

impl<'a> FromIterator<&'a Invocation> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a Invocation>>(runs: I) -> Self {
        let mut tally = Self::default();
        for run in runs {
            tally.add(&run.into());
        }
        tally
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::invocation::Via;

    fn run(duration_ms: u64) -> Invocation {
        Invocation {
            duration_ms: Some(duration_ms),
            status: Status::Ok,
            via: Some(Via::Tool),
            ..Invocation::default()
        }
    }

    #[test]
    fn percentiles_leave_out_launch_times_and_refusals() {
        let mut runs: Vec<Invocation> = (1..=20).map(|n| run(n * 100)).collect();
        runs.extend([Invocation { via: None, ..run(1) }, Invocation { status: Status::Denied, ..run(1) }]);
        let tally: Tally = runs.iter().collect();
        assert_eq!((tally.calls, tally.median_ms(), tally.p95_ms()), (22, Some(1050), Some(1900)));
        assert_eq!((tally.cost_usd(), tally.without_transcript), (None, 21));
        assert_eq!(Tally::default().median_ms(), None);
    }
}
