//! What each request of a conversation paid for. It goes by usage alone, so no tool result need be read.
//!
//! A request's size is its input, read and written tokens. What it adds to the size pays the price of its
//! uncached tokens. The rest of its input cost, less any rebuild, is shared by size among what it already held.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::requests::PricedRequest;
use crate::config::prices::{self, Rates};
use crate::model::{CacheMiss, Request, Tokens};
use crate::sys::clock::{HOUR, MINUTE, Millis};

/// Fewer tokens than this are written again in the ordinary course of things.
const SMALLEST_REBUILD: u64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Part {
    StartUp,
    Replies,
    ToolResults,
    Prompts,
    Output,
    CacheRebuilds,
    /// Searches, advisors, and what is known only from a ledger.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum RebuildCause {
    ModelChanged,
    Expired,
    ToolsChanged,
    SystemChanged,
    MessagesChanged,
    Unknown,
}

/// USD by part. As JSON, it is a list of each part's `name` and `cost_usd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<PartCost>", into = "Vec<PartCost>")]
pub struct Parts([f64; 7]);

/// For storing [`Parts`] without names or rounding.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Parts")]
pub struct ExactParts([f64; 7]);

#[derive(Serialize, Deserialize)]
struct PartCost {
    name: Part,
    cost_usd: f64,
}

/// What one request paid for.
#[derive(Default)]
pub struct Paid<'a> {
    pub parts: Parts,
    /// The part `tool-results`, by tool. Within a conversation, each tool keeps its place.
    pub tools: Vec<(&'a str, f64)>,
    pub rebuild: Option<RebuildCause>,
}

/// What a conversation's context holds, in tokens.
#[derive(Default)]
struct HeldTokens<'a> {
    parts: Parts,
    tools: Vec<(&'a str, f64)>,
    before: Option<&'a Request>,
    /// Of the last write to the cache.
    lifetime: Millis,
}

impl Part {
    pub const ALL: [Self; 7] = [
        Self::StartUp,
        Self::Replies,
        Self::ToolResults,
        Self::Prompts,
        Self::Output,
        Self::CacheRebuilds,
        Self::Other,
    ];
}

impl Parts {
    pub fn only(part: Part, usd: f64) -> Self {
        let mut parts = Self::default();
        parts[part] = usd;
        parts
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn add(&mut self, other: &Self, factor: f64) {
        for part in Part::ALL {
            self[part] += other[part] * factor;
        }
    }

    /// Those that cost anything, the most expensive first.
    pub fn ranked(&self) -> Vec<(Part, f64)> {
        let mut all: Vec<(Part, f64)> = Part::ALL.map(|part| (part, prices::round(self[part]))).into();
        all.retain(|(_, usd)| *usd > 0.0);
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }
}

impl Index<Part> for Parts {
    type Output = f64;

    fn index(&self, part: Part) -> &f64 {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for Parts {
    fn index_mut(&mut self, part: Part) -> &mut f64 {
        &mut self.0[part as usize]
    }
}

impl From<Parts> for Vec<PartCost> {
    fn from(parts: Parts) -> Self {
        Part::ALL.map(|name| PartCost { name, cost_usd: prices::round(parts[name]) }).into()
    }
}

impl From<Vec<PartCost>> for Parts {
    fn from(costs: Vec<PartCost>) -> Self {
        let mut parts = Self::default();
        for cost in costs {
            parts[cost.name] = cost.cost_usd;
        }
        parts
    }
}

/// Visits every request of one conversation, copies too. One without a price has paid for nothing.
pub fn each_request<'a>(requests: &'a [PricedRequest], mut visit: impl FnMut(&'a PricedRequest, &Paid<'a>)) {
    let mut context = HeldTokens { lifetime: 5 * MINUTE, ..HeldTokens::default() };
    let mut paid = Paid::default();
    for priced in requests {
        let request = &priced.request;
        paid.parts = Parts::default();
        paid.tools.clear();
        paid.rebuild = None;
        let rates = priced.rates.filter(|_| priced.usd.is_ok());
        // A request without usage says nothing of the context.
        if request.tokens.prompt() > 0 {
            context.take(request, rates.as_ref(), &mut paid);
        }
        if let (Some(rates), Ok(usd)) = (rates, &priced.usd) {
            paid.parts[Part::Output] = request.tokens.output as f64 * rates.output;
            paid.parts[Part::Other] = (usd - rates.cost(request.tokens)).max(0.0);
        }
        visit(priced, &paid);
    }
}

impl<'a> HeldTokens<'a> {
    fn take(&mut self, request: &'a Request, rates: Option<&Rates>, paid: &mut Paid<'a>) {
        let tokens = request.tokens;
        let size_before = self.before.map_or(0, |before| before.tokens.prompt());
        if tokens.prompt() < size_before {
            self.shrink_to(tokens.prompt() as f64);
        }
        let added = tokens.prompt().saturating_sub(size_before) as f64;
        let (mut usd_per_added, mut usd_per_held) = (0.0, 0.0);
        if let Some(rates) = rates {
            let mut left = rates.cost(Tokens { output: 0, ..tokens });
            if let Some((cause, usd)) = self.rebuild(request, rates) {
                paid.rebuild = Some(cause);
                paid.parts[Part::CacheRebuilds] = usd.min(left);
                left -= usd.min(left);
            }
            let held = self.parts.total();
            let uncached = Tokens { output: 0, cache_read: 0, ..tokens };
            let at_uncached_price = added * rates.cost(uncached) / uncached.prompt().max(1) as f64;
            let for_added = if held > 0.0 { at_uncached_price.min(left) } else { left };
            usd_per_added = for_added / added.max(1.0);
            usd_per_held = (left - for_added) / held.max(1.0);
        }
        paid.parts.add(&self.parts, usd_per_held);
        paid.tools.extend(self.tools.iter().map(|(tool, size)| (*tool, size * usd_per_held)));
        self.grow(added, usd_per_added, paid);
        if tokens.cache_write > 0 {
            self.lifetime = if tokens.is_kept_for_an_hour() { HOUR } else { 5 * MINUTE };
        }
        self.before = Some(request);
    }

    fn grow(&mut self, added: f64, usd_per_token: f64, paid: &mut Paid<'a>) {
        let mut growth = Parts::default();
        match self.before {
            None => growth[Part::StartUp] = added,
            Some(before) => {
                growth[Part::Replies] = added.min(before.tokens.output as f64);
                let rest = added - growth[Part::Replies];
                growth[if before.tools.is_empty() { Part::Prompts } else { Part::ToolResults }] = rest;
                for tool in before.tools.names() {
                    let share = rest / before.tools.len() as f64;
                    add_to(&mut self.tools, tool, share);
                    add_to(&mut paid.tools, tool, share * usd_per_token);
                }
            }
        }
        self.parts.add(&growth, 1.0);
        paid.parts.add(&growth, usd_per_token);
    }

    /// The start-up stays, and the others shrink in proportion.
    fn shrink_to(&mut self, size: f64) {
        let start_up = self.parts[Part::StartUp].min(size);
        let others = self.parts.total() - self.parts[Part::StartUp];
        let factor = if others > 0.0 { (size - start_up) / others } else { 0.0 };
        self.parts = Parts(self.parts.0.map(|tokens| tokens * factor));
        self.parts[Part::StartUp] = start_up;
        for (_, tokens) in &mut self.tools {
            *tokens *= factor;
        }
    }

    /// With what writing again cost above reading. A size that falls by a fifth is a compaction.
    fn rebuild(&self, request: &Request, rates: &Rates) -> Option<(RebuildCause, f64)> {
        let (before, tokens) = (self.before?, request.tokens);
        let rewritten = rewritten_tokens(before, request);
        if rewritten < SMALLEST_REBUILD || is_compaction(before, request) {
            return None;
        }
        let cause = match request.cache_miss {
            _ if request.model != before.model
                && prices::plain_id(&request.model) != prices::plain_id(&before.model) =>
            {
                RebuildCause::ModelChanged
            }
            _ if request.ts.saturating_sub(before.ts) > self.lifetime => RebuildCause::Expired,
            Some(CacheMiss::ToolsChanged) => RebuildCause::ToolsChanged,
            Some(CacheMiss::SystemChanged) => RebuildCause::SystemChanged,
            Some(CacheMiss::MessagesChanged) => RebuildCause::MessagesChanged,
            Some(CacheMiss::Other) | None => RebuildCause::Unknown,
        };
        let written = Tokens { input: 0, output: 0, cache_read: 0, ..tokens };
        let usd_per_written = rates.cost(written) / tokens.cache_write as f64;
        Some((cause, rewritten as f64 * (usd_per_written - rates.cache_read).max(0.0)))
    }
}

/// What a request wrote to the cache though the one before had held it.
pub fn rewritten_tokens(before: &Request, request: &Request) -> u64 {
    let kept = request.tokens.prompt().min(before.tokens.prompt());
    request.tokens.cache_write.min(kept.saturating_sub(request.tokens.cache_read))
}

pub fn is_compaction(before: &Request, request: &Request) -> bool {
    request.tokens.prompt() as f64 <= 0.8 * before.tokens.prompt() as f64
}

/// A conversation uses few tools, so a list is quicker than a map.
fn add_to<'a>(sums: &mut Vec<(&'a str, f64)>, name: &'a str, amount: f64) {
    match sums.iter_mut().find(|(known, _)| *known == name) {
        Some((_, sum)) => *sum += amount,
        None => sums.push((name, amount)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::config::prices::Prices;

    fn priced(usage: &[([u64; 5], u8)]) -> Vec<PricedRequest> {
        let prices = Prices::with_overrides(&Default::default()).unwrap();
        let request = |(at, (tokens, calls)): (usize, &([u64; 5], u8))| {
            let tools = (0..*calls)
                .map(|call| (call.into(), ["Read", "Bash"][usize::from(call % 2)].into()))
                .collect();
            let tokens = Tokens { cache_write_1h: tokens[4].min(tokens[3]), ..(*tokens).into() };
            let request = Request {
                ts: at as Millis * MINUTE,
                model: "claude-haiku-4-5".into(),
                tokens,
                tools,
                ..Request::default()
            };
            PricedRequest::new(at as u64, request, &prices)
        };
        usage.iter().enumerate().map(request).collect()
    }

    #[test]
    fn growth_is_the_reply_and_then_the_results_of_its_calls() {
        let mut sum = Parts::default();
        let mut tools = Vec::new();
        let requests = priced(&[([1_000_000, 200_000, 0, 0, 0], 2), ([1_200_000, 0, 1_000_000, 0, 0], 0)]);
        each_request(&requests, |_, paid| {
            sum.add(&paid.parts, 1.0);
            tools.clone_from(&paid.tools);
        });
        let want =
            [(Part::StartUp, 1.1), (Part::ToolResults, 1.0), (Part::Output, 1.0), (Part::Replies, 0.2)];
        assert_eq!(sum.ranked(), want);
        assert_eq!(
            tools.iter().map(|(tool, usd)| (*tool, prices::round(*usd))).collect::<Vec<_>>(),
            [("Read", 0.5), ("Bash", 0.5)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_usage_gives_parts_that_add_up_and_none_below_zero(
            usage in prop::collection::vec((prop::array::uniform5(prop_oneof![Just(0u64), 0..9u64, 0..300_000u64]), 0..4u8), 0..12)
        ) {
            each_request(&priced(&usage), |priced, paid| {
                assert!(paid.parts.0.iter().all(|usd| *usd >= 0.0));
                assert!((paid.parts.total() - priced.usd.clone().unwrap()).abs() < 1e-9);
                let by_tool: f64 = paid.tools.iter().map(|(_, usd)| usd).sum();
                assert!((by_tool - paid.parts[Part::ToolResults]).abs() < 1e-9);
            });
        }
    }
}
