//! Cached cost totals for a session and its forks, by model and day. They are a small fraction of the size of the
//! requests, so a bill stores them, and reads the requests again only where a session has changed.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::totals::Gaps;
use crate::config::prices::Prices;
use crate::history::parts::{self, ExactParts, Paid, Part, Parts, RebuildCause};
use crate::history::requests::{Conversation, Payer, PricedRequest, SessionFamily};
use crate::history::run_cost::RunTokens;
use crate::model::{Actor, Tokens};
use crate::sys::clock::{self, MINUTE, Millis};

/// Raise this when a struct of this file changes, or how its sums are made.
pub const VERSION: u32 = 3;
/// No local day begins inside such a stretch of time.
const QUARTER_HOUR: Millis = 15 * MINUTE;

#[derive(Serialize, Deserialize)]
pub struct Charges {
    pub sessions: Vec<SessionCharges>,
    pub runs: Vec<RunCharges>,
    /// Each response once.
    pub paid_tokens: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionCharges {
    pub id: String,
    pub revision: i64,
    /// In its transcripts, copies too.
    pub tokens: f64,
    pub has_main_requests: bool,
    /// The key of the last response that its main conversation took over from the session that it is a copy of.
    pub last_inherited: Option<u64>,
    /// It is a teammate's pane, so its requests are those of a run in the session that started it.
    pub is_paid_by_its_lead: bool,
    /// When each compaction was whose own request is in no transcript.
    pub unpaid_compactions: Vec<Millis>,
    /// Outside any run. An id is that of an agent file which no call explains.
    pub own: Vec<(Option<String>, Stretch)>,
}

#[derive(Serialize, Deserialize)]
pub struct RunCharges {
    pub tool_use_id: String,
    pub session_id: String,
    pub stretches: Vec<Stretch>,
    pub tokens: RunTokens,
}

/// Requests in a row of one conversation that go into the same rows of a bill: one model, day and window.
#[derive(Default, Serialize, Deserialize)]
pub struct Stretch {
    pub first: Millis,
    last: Millis,
    pub model: SmolStr,
    pub has_a_price: bool,
    pub tokens: Tokens,
    #[serde(with = "ExactParts")]
    pub parts: Parts,
    /// The part `tool-results`, by tool.
    pub tools: Vec<(SmolStr, f64)>,
    pub rebuilds: Vec<(RebuildCause, f64)>,
    pub gaps: Gaps,
}

impl Charges {
    /// No stretch crosses an end of one of the `times`.
    pub fn new(family: &SessionFamily, times: &[RangeInclusive<Millis>], prices: &Prices) -> Self {
        let mut charges = Self { sessions: Vec::new(), runs: Vec::new(), paid_tokens: 0.0 };
        for session in &family.sessions {
            let (id, revision) = (session.id.clone(), session.revision);
            charges.sessions.push(SessionCharges { id, revision, ..SessionCharges::default() });
        }
        for (run, requests) in family.runs.iter().zip(family.requests_by_run()) {
            charges.runs.push(RunCharges {
                tool_use_id: run.tool_use_id.clone(),
                session_id: run.session_id.clone(),
                stretches: Vec::new(),
                tokens: RunTokens::new(&requests, prices),
            });
        }
        for (session, ts) in &family.unpaid_compactions {
            charges.sessions[*session].unpaid_compactions.push(*ts);
        }
        for conversation in &family.conversations {
            charges.add_conversation(conversation, times);
        }
        charges
    }

    fn add_conversation(&mut self, conversation: &Conversation, times: &[RangeInclusive<Millis>]) {
        let session = &mut self.sessions[conversation.session];
        if conversation.actor == Actor::Main {
            let requests = || conversation.requests.iter();
            session.has_main_requests = true;
            session.last_inherited =
                requests().rfind(|priced| priced.payer == Payer::Copy).map(|priced| priced.key);
            session.is_paid_by_its_lead = requests().any(|priced| matches!(priced.payer, Payer::Run(_)));
        }
        let mut stretches: Vec<(Payer, Stretch)> = Vec::new();
        parts::each_request(&conversation.requests, |priced, paid| {
            let request = &priced.request;
            let advisors = request.advisors.iter().map(|(_, tokens)| tokens);
            let tokens: f64 = advisors.chain([&request.tokens]).map(|tokens| tokens.total() as f64).sum();
            session.tokens += tokens;
            if priced.payer == Payer::Copy {
                return;
            }
            self.paid_tokens += tokens;
            match stretches.last_mut() {
                Some((payer, stretch))
                    if *payer == priced.payer
                        && stretch.model == request.model
                        && go_together(stretch.last, request.ts, times) =>
                {
                    stretch.add(priced, paid)
                }
                _ => {
                    let mut stretch =
                        Stretch { first: request.ts, model: request.model.clone(), ..Stretch::default() };
                    stretch.add(priced, paid);
                    stretches.push((priced.payer, stretch));
                }
            }
        });
        for (payer, stretch) in stretches {
            match payer {
                Payer::Run(at) => self.runs[at].stretches.push(stretch),
                _ => session.own.push((conversation.actor.id().map(Into::into), stretch)),
            }
        }
    }

    /// False where they were summed across an end of one of the `times`, or in another time zone. A run counts
    /// whole, so it always suits.
    pub fn fits_periods(&self, times: &[RangeInclusive<Millis>]) -> bool {
        let mut own = self.sessions.iter().flat_map(|session| &session.own);
        own.all(|(_, stretch)| go_together(stretch.first, stretch.last, times))
    }
}

/// Whether no day or window begins or ends between two times.
fn go_together(a: Millis, b: Millis, times: &[RangeInclusive<Millis>]) -> bool {
    let is_same_day = a.div_euclid(QUARTER_HOUR) == b.div_euclid(QUARTER_HOUR)
        || clock::local_day(a) == clock::local_day(b);
    let side = |time: &RangeInclusive<Millis>, ts: Millis| (ts < *time.start(), ts > *time.end());
    is_same_day && times.iter().all(|time| side(time, a) == side(time, b))
}

impl Stretch {
    fn add(&mut self, priced: &PricedRequest, paid: &Paid<'_>) {
        self.last = priced.request.ts;
        self.tokens = [self.tokens, priced.request.tokens].into_iter().sum();
        self.gaps.add_request(priced);
        if priced.usd.is_err() {
            return;
        }
        self.has_a_price = true;
        self.parts.add(&paid.parts, 1.0);
        self.rebuilds.extend(paid.rebuild.map(|cause| (cause, paid.parts[Part::CacheRebuilds])));
        for (at, (tool, usd)) in paid.tools.iter().enumerate() {
            match self.tools.get_mut(at) {
                Some((_, sum)) => *sum += usd,
                None => self.tools.push(((*tool).into(), *usd)),
            }
        }
    }
}
