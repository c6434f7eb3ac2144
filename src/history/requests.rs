//! The one stream of priced requests: each with its time, its conversation and its run.
//!
//! Branches, forks and side questions repeat the requests of the conversation that they came from. Among
//! related sessions each response is paid for once: by a run, else by the earliest main conversation, else by
//! an agent file that no call explains. Unrelated sessions share nothing, though a gateway may reuse its ids.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::Result;
use rayon::prelude::*;

use super::join::{Extent, Session};
use super::store::Store;
use super::store::requests::{Encoded, Requests};
use super::store::spend::BilledSession;
use crate::config::prices::{Prices, Rates};
use crate::model::invocation::Invocation;
use crate::model::{Actor, Request};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::is_short_id;

/// Runs that only a ledger tells of come this many at a time.
const BATCH: usize = 1000;
/// While this many families are visited, as many again are decoded on other threads.
const FAMILIES_AT_ONCE: usize = 12;

/// Some related sessions, with all that they paid for.
#[derive(Default)]
pub struct Family {
    /// Each before its copies.
    pub sessions: Vec<BilledSession>,
    /// One that no request names is known only from a ledger, or did no work.
    pub runs: Vec<Invocation>,
    pub conversations: Vec<Conversation>,
    /// Indexes of `conversations` of which some stored requests could not be decoded.
    damaged: Vec<usize>,
}

/// The requests of one transcript, in time order.
pub struct Conversation {
    /// An index of [`Family::sessions`].
    pub session: usize,
    pub actor: Actor,
    pub requests: Vec<PricedRequest>,
}

pub struct PricedRequest {
    pub request: Request,
    pub payer: Payer,
    pub rates: Option<Rates>,
    /// With searches and advisors. The error is a model that has no price.
    pub usd: Result<f64, String>,
    /// The same in every copy.
    pub key: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payer {
    /// The main conversation.
    Main,
    /// An index of [`Family::runs`].
    Run(usize),
    /// An agent that no call explains, such as Claude Code's own helpers.
    Unclaimed,
    /// It was paid for elsewhere, and is only context here.
    Copy,
}

/// One session's part of a family.
struct Member {
    session: BilledSession,
    requests: BTreeMap<Actor, Encoded>,
    /// Those that only its facts hold.
    in_facts: BTreeMap<Actor, Requests>,
    runs: Vec<(Extent, Option<Invocation>)>,
}

impl PricedRequest {
    pub fn new(key: u64, request: Request, prices: &Prices) -> Self {
        let rates = prices.rates(&request);
        Self::at_rates(key, request, rates, prices)
    }

    fn at_rates(key: u64, request: Request, rates: Option<Rates>, prices: &Prices) -> Self {
        let usd = prices.cost_at(rates.as_ref(), &request).map_err(String::from);
        Self { request, payer: Payer::Copy, rates, usd, key }
    }

    /// Whether its cost is known, and leaves nothing out.
    pub fn is_exact(&self) -> bool {
        self.usd.is_ok() && self.request.is_fully_known()
    }
}

/// Visits every family that may have spent anything during `time`. It is for the visitor to keep to that
/// time, by [`Family::billed_at`], since what came before is the context of what came then.
pub fn each_family(
    store: &Store,
    prices: &Prices,
    time: RangeInclusive<Millis>,
    mut visit: impl FnMut(&Family),
) -> Result<()> {
    let mut from_ledgers = Family::default();
    // Such a run's own file may still be there, though its call has gone.
    let mut paid_agents = HashSet::new();
    store.each_run_without_extent(time.clone(), |run| {
        paid_agents.extend(run.agent_id.clone().filter(|_| run.cost_usd.is_some()));
        from_ledgers.runs.push(run);
        if from_ledgers.runs.len() == BATCH {
            visit(&std::mem::take(&mut from_ledgers));
        }
    })?;
    visit(&from_ledgers);

    let relatives = store.all_relatives()?;
    let mut families: Vec<Vec<BilledSession>> = Vec::new();
    let mut positions = HashMap::new();
    for session in store.billed_sessions()? {
        let first = relatives.get(&session.id).and_then(|family| family.first());
        let at = first.map_or(families.len(), |first| *positions.entry(first).or_insert(families.len()));
        if at == families.len() {
            families.push(Vec::new());
        }
        families[at].push(session);
    }
    families.retain(|sessions| sessions.iter().any(|session| session.newest >= *time.start()));
    store.in_snapshot(|| {
        let mut unread = families.into_iter();
        let mut ready: Vec<Family> = Vec::new();
        while unread.len() > 0 || !ready.is_empty() {
            let mut batch: Vec<Vec<Member>> = Vec::new();
            for sessions in unread.by_ref().take(FAMILIES_AT_ONCE) {
                batch.push(
                    sessions
                        .into_iter()
                        .map(|session| Member::read(session, store))
                        .collect::<Result<_>>()?,
                );
            }
            for family in &ready {
                family.report_damage(store)?;
            }
            let mut next = Vec::new();
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    next = batch
                        .into_par_iter()
                        .map(|members| Family::new(members, &paid_agents, prices))
                        .collect()
                });
                for family in ready.drain(..) {
                    visit(&family);
                }
            });
            ready = next;
        }
        Ok(())
    })
}

/// How often each tool was called during `time` in the sessions that are wanted, by subagents too.
pub fn tool_uses(
    store: &Store,
    prices: &Prices,
    time: RangeInclusive<Millis>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<String, u64>> {
    let mut uses: HashMap<String, u64> = HashMap::new();
    each_family(store, prices, time.clone(), |family| {
        for conversation in
            family.conversations.iter().filter(|one| is_wanted(&family.sessions[one.session].id))
        {
            let own = conversation
                .requests
                .iter()
                .filter(|priced| priced.payer != Payer::Copy && time.contains(&priced.request.ts));
            for tool in own.flat_map(|priced| priced.request.tools.values()) {
                // Older versions of Claude Code had another name for it.
                *uses.entry(if tool == "Task" { "Agent" } else { tool }.into()).or_default() += 1;
            }
        }
    })?;
    Ok(uses)
}

impl Member {
    fn read(session: BilledSession, store: &Store) -> Result<Self> {
        let mut member = Self {
            requests: store.requests_by_actor(&session.id)?,
            in_facts: BTreeMap::new(),
            runs: store.extents(&session.id)?,
            session,
        };
        let is_missing = |(extent, run): &(Extent, Option<Invocation>)| {
            let has_file =
                extent.agents.iter().any(|id| member.requests.contains_key(&Actor::Agent(id.clone())));
            !has_file
                && extent.own_session.is_none()
                && run.as_ref().is_some_and(|run| run.total_tokens() > Some(0))
        };
        if (member.session.lacks_requests || member.runs.iter().any(is_missing))
            && let Some(facts) = store.session(&member.session.id)?
        {
            member.add_requests_in_facts(facts);
        }
        Ok(member)
    }

    /// Claude Code 1.x wrote subagents into the main transcript, and the first release of agentctl kept every
    /// subagent's requests with its facts.
    fn add_requests_in_facts(&mut self, session: Session) {
        for (actor, facts) in session.transcripts {
            for (extent, run) in
                self.runs.iter_mut().filter(|(extent, _)| !extent.inline.is_empty() && actor == Actor::Main)
            {
                let id = run.as_ref().map(|run| run.tool_use_id.clone()).unwrap_or_default();
                let requests = self.in_facts.entry(Actor::Agent(id.clone())).or_default();
                for message in extent.inline.iter().filter_map(|uuid| facts.inline.get(uuid)) {
                    for (key, request) in &message.work.requests {
                        request.clone().merge_into(requests, *key);
                    }
                }
                extent.agents.push(id);
            }
            if !facts.work.requests.is_empty() && !self.requests.contains_key(&actor) {
                self.in_facts.entry(actor).or_insert(facts.work.requests);
            }
        }
    }
}

impl Family {
    /// `members` come each before its copies. The files of `paid_agents` are in a ledger's runs already.
    fn new(members: Vec<Member>, paid_agents: &HashSet<String>, prices: &Prices) -> Self {
        let mut family = Self::default();
        let mut claims = Vec::new();
        for (session, member) in members.into_iter().enumerate() {
            family.sessions.push(member.session);
            for (actor, encoded) in member.requests {
                let (requests, is_whole) = encoded.decode();
                family.damaged.extend((!is_whole).then_some(family.conversations.len()));
                family.conversations.push(Conversation {
                    session,
                    actor,
                    requests: priced(requests, prices),
                });
            }
            for (actor, requests) in member.in_facts {
                family.conversations.push(Conversation {
                    session,
                    actor,
                    requests: priced(requests, prices),
                });
            }
            claims.extend(member.runs.into_iter().map(|(extent, run)| (session, extent, run)));
        }
        let mut paid = HashSet::new();
        family.pay_for_runs(claims, &mut paid);
        for payer in [Payer::Main, Payer::Unclaimed] {
            for Conversation { actor, requests, .. } in &mut family.conversations {
                if actor.id().is_none() == (payer == Payer::Main)
                    && !actor.id().is_some_and(|id| paid_agents.contains(id))
                {
                    for priced in requests
                        .iter_mut()
                        .filter(|priced| priced.payer == Payer::Copy && paid.insert(priced.key))
                    {
                        priced.payer = payer;
                    }
                }
            }
        }
        family
    }

    /// The store finds the damage again, and then has it repaired or says that it passed over it.
    fn report_damage(&self, store: &Store) -> Result<()> {
        for conversation in self.damaged.iter().map(|at| &self.conversations[*at]) {
            store.requests(&self.sessions[conversation.session].id, &conversation.actor)?;
        }
        Ok(())
    }

    fn pay_for_runs(&mut self, claims: Vec<(usize, Extent, Option<Invocation>)>, paid: &mut HashSet<u64>) {
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, conversation) in self.conversations.iter().enumerate() {
            let name = conversation.actor.id().unwrap_or(&self.sessions[conversation.session].id);
            by_name.entry(name.into()).or_default().push(at);
        }
        for (holder, extent, run) in claims {
            let payer = if run.is_some() { Payer::Run(self.runs.len()) } else { Payer::Copy };
            self.runs.extend(run);
            let mut own = HashSet::new();
            for name in extent.agents.iter().chain(&extent.own_session) {
                let mut files = by_name.get(name).cloned().unwrap_or_default();
                if is_short_id(name) && files.iter().any(|at| self.conversations[*at].session == holder) {
                    files.retain(|at| self.conversations[*at].session == holder);
                }
                for at in files {
                    for priced in &mut self.conversations[at].requests {
                        if extent.holds(Some(priced.key), priced.request.ts) && own.insert(priced.key) {
                            priced.payer = payer;
                        }
                    }
                }
            }
            paid.extend(own);
        }
    }

    /// The time by which a request falls into a window, or `None` for a copy. A run counts whole, when it began.
    pub fn billed_at(&self, priced: &PricedRequest) -> Option<Millis> {
        match priced.payer {
            Payer::Main | Payer::Unclaimed => Some(priced.request.ts),
            Payer::Run(at) => Some(self.runs[at].ts),
            Payer::Copy => None,
        }
    }

    /// The requests of each of [`Self::runs`].
    pub fn requests_by_run(&self) -> Vec<Vec<&PricedRequest>> {
        let mut all = vec![Vec::new(); self.runs.len()];
        for priced in self.conversations.iter().flat_map(|conversation| &conversation.requests) {
            if let Payer::Run(at) = priced.payer {
                all[at].push(priced);
            }
        }
        all
    }
}

/// In time order.
fn priced(requests: impl IntoIterator<Item = (u64, Request)>, prices: &Prices) -> Vec<PricedRequest> {
    let requests = requests.into_iter();
    let mut all: Vec<PricedRequest> = Vec::with_capacity(requests.size_hint().0);
    let mut entry = None;
    for (key, request) in requests {
        if all.last().is_none_or(|last| last.request.model != request.model) {
            entry = prices.entry(&request.model);
        }
        let rates = entry.and_then(|entry| entry.rates(&request));
        all.push(PricedRequest::at_rates(key, request, rates, prices));
    }
    all.sort_by_key(|priced| (priced.request.ts, priced.request.tokens.prompt()));
    all
}
