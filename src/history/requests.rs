//! The one stream of priced requests: each with its time, its conversation and its run.
//!
//! Branches, forks and side questions repeat the requests of the conversation that they came from. Among
//! related sessions each response is paid for once: by a run, else by the earliest main conversation, else by
//! an agent file that no call explains. Unrelated sessions share nothing, though a gateway may reuse its ids.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::mpsc;

use anyhow::Result;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use smol_str::SmolStr;

use super::copies::originals_first;
use super::join::Extent;
use super::store::Store;
use super::store::packing::Encoded;
use super::store::requests::{Requests, decode};
use super::store::spend::{BilledSession, StoredRun};
use crate::config::PriceEntry;
use crate::config::prices::{Prices, Rates};
use crate::model::invocation::Invocation;
use crate::model::{Actor, Request};
use crate::sys::clock::{MINUTE, Millis};
use crate::transcripts::claude::facts::{COMPACTION_HELPER, InlineMessage, is_short_id};

/// A helper's request that is further than this from a compaction was for another one.
const LONGEST_COMPACTION: Millis = 10 * MINUTE;
/// Runs that only a ledger tells of come this many at a time.
const BATCH: usize = 1000;
/// Families are decoded on another thread, this many at a time.
const FAMILIES_AT_ONCE: usize = 8;
/// So many batches may be in memory.
const MOST_BATCHES: usize = 16;

/// Some related sessions, with all that they paid for.
#[derive(Default)]
pub struct SessionFamily {
    /// Each before its copies.
    pub sessions: Vec<BilledSession>,
    /// One that no request names is known only from a ledger, or did no work.
    pub runs: Vec<Invocation>,
    pub conversations: Vec<Conversation>,
    /// When each compaction was whose own request is in no transcript, with the index of its session.
    pub unpaid_compactions: Vec<(usize, Millis)>,
}

/// The requests of one transcript, in time order.
pub struct Conversation {
    /// An index of [`SessionFamily::sessions`].
    pub session: usize,
    pub actor: Actor,
    pub requests: Vec<PricedRequest>,
}

#[derive(Clone)]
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
    /// An index of [`SessionFamily::runs`].
    Run(usize),
    /// An agent that no call explains, such as Claude Code's own helpers.
    Unclaimed,
    /// It was paid for elsewhere, and is only context here.
    Copy,
}

/// One session's part of a family.
struct Member {
    session: BilledSession,
    requests: BTreeMap<Actor, Vec<Encoded>>,
    /// The subagents' messages that Claude Code 1.x wrote into the main transcript.
    inline: BTreeMap<u64, InlineMessage>,
    compactions: Vec<Millis>,
    runs: Vec<StoredRun>,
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
/// time, by [`SessionFamily::billed_at`], since what came before is the context of what came then.
pub fn each_family(
    store: &Store,
    prices: &Prices,
    time: RangeInclusive<Millis>,
    mut visit: impl FnMut(&SessionFamily),
) -> Result<()> {
    let mut from_ledgers = SessionFamily::default();
    store.each_run_without_extent(time.clone(), |run| {
        from_ledgers.runs.push(run);
        if from_ledgers.runs.len() == BATCH {
            visit(&std::mem::take(&mut from_ledgers));
        }
    })?;
    visit(&from_ledgers);
    let mut sessions = store.billed_sessions(*time.start())?;
    sessions.retain(|session| session.began <= *time.end());
    each_of(store, prices, families(store, sessions)?, visit)
}

/// Groups these sessions with their relatives, each before its copies.
pub fn families(store: &Store, mut sessions: Vec<BilledSession>) -> Result<Vec<Vec<BilledSession>>> {
    // Sums come out the same to the last digit only if they are added up in the same order.
    sessions.sort_by(|a, b| (a.began, &a.id).cmp(&(b.began, &b.id)));
    let relatives = store.relatives_of_each(sessions.iter().map(|session| session.id.clone()).collect())?;
    let mut families = Vec::new();
    let mut seen = HashSet::new();
    for session in sessions {
        let Some(ids) = relatives.get(&session.id).filter(|ids| ids.len() > 1) else {
            families.push(vec![session]);
            continue;
        };
        if seen.insert(ids.first()) {
            let mut family = Vec::new();
            for id in ids.iter() {
                family.extend(store.billed_session(id)?);
            }
            originals_first(&mut family, BilledSession::age);
            families.push(family);
        }
    }
    Ok(families)
}

/// Reads and visits these [`families`].
pub fn each_of(
    store: &Store,
    prices: &Prices,
    families: Vec<Vec<BilledSession>>,
    mut visit: impl FnMut(&SessionFamily),
) -> Result<()> {
    let (to_decoder, undecoded) = mpsc::channel::<Vec<Vec<Member>>>();
    let (from_decoder, decoded) = mpsc::channel::<Vec<SessionFamily>>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let decode = |members| SessionFamily::new(members, prices);
            undecoded
                .into_iter()
                .try_for_each(|batch| from_decoder.send(batch.into_iter().map(decode).collect()))
        });
        store.in_snapshot(move || {
            let mut unread = families.into_iter();
            let mut undone = 0;
            while unread.len() > 0 {
                let batch = unread.by_ref().take(FAMILIES_AT_ONCE);
                let read = |sessions: Vec<_>| {
                    sessions.into_iter().map(|session| Member::read(session, store)).collect()
                };
                drop(to_decoder.send(batch.map(read).collect::<Result<_>>()?));
                undone += 1;
                // This thread waits for the decoder only when it is far ahead.
                while let Some(batch) =
                    if undone < MOST_BATCHES { decoded.try_recv().ok() } else { Some(decoded.recv()?) }
                {
                    batch.iter().for_each(&mut visit);
                    undone -= 1;
                }
            }
            drop(to_decoder);
            for family in decoded.into_iter().flatten() {
                visit(&family);
            }
            Ok(())
        })
    })
}

/// How often each tool was called during `time` in the sessions that are wanted, by subagents too.
pub fn tool_uses(
    store: &Store,
    prices: &Prices,
    time: RangeInclusive<Millis>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, u64>> {
    let mut uses: BTreeMap<String, u64> = BTreeMap::new();
    each_family(store, prices, time.clone(), |family| {
        for conversation in
            family.conversations.iter().filter(|one| is_wanted(&family.sessions[one.session].id))
        {
            let own = conversation
                .requests
                .iter()
                .filter(|priced| priced.payer != Payer::Copy && time.contains(&priced.request.ts));
            for tool in own.flat_map(|priced| priced.request.tools.names()) {
                // Older versions of Claude Code had another name for it.
                *uses.entry(if tool == "Task" { "Agent" } else { tool }.into()).or_default() += 1;
            }
        }
    })?;
    Ok(uses)
}

impl Member {
    fn read(session: BilledSession, store: &Store) -> Result<Self> {
        let runs = store.extents(&session.id)?;
        let mut inline = BTreeMap::new();
        if runs.iter().any(|run| !run.extent.inline.is_empty()) {
            inline = store.facts(&session.id, &Actor::Main)?.inline;
        }
        let (requests, compactions) =
            (store.requests_by_actor(&session.id)?, store.compactions(&session.id)?);
        Ok(Self { session, requests, inline, compactions, runs })
    }

    /// Gives each run that has no file of its own a conversation, under the id of its call.
    fn inline_conversations(&mut self) -> Vec<(Actor, Requests)> {
        let mut conversations = Vec::new();
        for run in self.runs.iter_mut().filter(|run| !run.extent.inline.is_empty()) {
            let mut requests = Requests::new();
            for message in run.extent.inline.iter().filter_map(|uuid| self.inline.get(uuid)) {
                for (key, request) in &message.work.requests {
                    request.clone().merge_into(&mut requests, *key);
                }
            }
            run.extent.agents.push(run.tool_use_id.clone());
            conversations.push((Actor::Agent(run.tool_use_id.clone()), requests));
        }
        conversations
    }
}

impl SessionFamily {
    fn new(members: Vec<Member>, prices: &Prices) -> Self {
        let mut family = Self::default();
        let mut claims = Vec::new();
        let mut compactions = Vec::new();
        let mut price = pricer(prices);
        for (session, mut member) in members.into_iter().enumerate() {
            let inline = member.inline_conversations();
            family.sessions.push(member.session);
            for (actor, reads) in member.requests {
                family.add_conversation(session, actor, decode(&reads, &mut price));
            }
            for (actor, requests) in inline {
                let requests = requests.into_iter().map(|(key, request)| price(key, request));
                family.add_conversation(session, actor, requests.collect());
            }
            compactions.extend(member.compactions.into_iter().map(|ts| (session, ts)));
            claims.extend(member.runs.into_iter().map(|run| (session, run.invocation(), run.extent)));
        }
        family.find_unpaid(compactions);
        let mut paid =
            HashSet::with_capacity(family.conversations.iter().map(|one| one.requests.len()).sum());
        family.pay_for_runs(claims, &mut paid);
        for payer in [Payer::Main, Payer::Unclaimed] {
            for Conversation { actor, requests, .. } in &mut family.conversations {
                if actor.id().is_none() == (payer == Payer::Main) {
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

    fn add_conversation(&mut self, session: usize, actor: Actor, mut requests: Vec<PricedRequest>) {
        let order = |priced: &PricedRequest| (priced.request.ts, priced.request.tokens.prompt());
        if !requests.is_sorted_by_key(order) {
            requests.sort_by_key(order);
        }
        self.conversations.push(Conversation { session, actor, requests });
    }

    /// Some versions of Claude Code write the request for a summary into a helper's file, and the others nowhere.
    fn find_unpaid(&mut self, compactions: Vec<(usize, Millis)>) {
        let is_helper =
            |one: &&Conversation| one.actor.id().is_some_and(|id| id.starts_with(COMPACTION_HELPER));
        let helpers = self.conversations.iter().filter(is_helper);
        let mut summaries: Vec<Millis> =
            helpers.filter_map(|one| Some(one.requests.last()?.request.ts)).collect();
        // A fork repeats its original's compactions, at their own times.
        let mut seen = HashSet::with_capacity(compactions.len());
        for (session, ts) in compactions.into_iter().filter(|(_, ts)| seen.insert(*ts)) {
            match summaries.iter().position(|written| (written - ts).abs() <= LONGEST_COMPACTION) {
                Some(at) => _ = summaries.remove(at),
                None => self.unpaid_compactions.push((session, ts)),
            }
        }
    }

    fn pay_for_runs(&mut self, claims: Vec<(usize, Option<Invocation>, Extent)>, paid: &mut HashSet<u64>) {
        if claims.is_empty() {
            return;
        }
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, conversation) in self.conversations.iter().enumerate() {
            let name = conversation.actor.id().unwrap_or(&self.sessions[conversation.session].id);
            by_name.entry(name.into()).or_default().push(at);
        }
        for (source_session, run, extent) in claims {
            let payer = if run.is_some() { Payer::Run(self.runs.len()) } else { Payer::Copy };
            self.runs.extend(run);
            let mut own = HashSet::new();
            for name in extent.agents.iter().chain(&extent.own_session) {
                let mut files = by_name.get(name).cloned().unwrap_or_default();
                if is_short_id(name)
                    && files.iter().any(|at| self.conversations[*at].session == source_session)
                {
                    files.retain(|at| self.conversations[*at].session == source_session);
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

/// Looks a model up only when it differs from that of the request before.
fn pricer(prices: &Prices) -> impl FnMut(u64, Request) -> PricedRequest {
    let mut last: Option<(SmolStr, Option<&PriceEntry>)> = None;
    move |key, request| {
        last.take_if(|(model, _)| *model != request.model);
        let (_, entry) = last.get_or_insert_with(|| (request.model.clone(), prices.entry(&request.model)));
        let rates = entry.and_then(|entry| entry.rates(&request));
        PricedRequest::at_rates(key, request, rates, prices)
    }
}
