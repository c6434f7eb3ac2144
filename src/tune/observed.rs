//! What the requests of a window add up to: the material for every proposal, and for its obstacles.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use smol_str::SmolStr;

use super::models::{Adviser, ModelSource, chooses_its_model};
use super::provider::as_served;
use super::replay::{self, Savings};
use super::settings::FolderId;
use crate::config::prices;
use crate::history::parts;
use crate::history::requests::{Conversation, Payer, PricedRequest, SessionFamily};
use crate::history::run_cost::{RunCost, RunTokens, tokens_of};
use crate::inventory::{Definition, Key};
use crate::model::Actor;
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;

pub struct Observed<'a, 'e> {
    pub index: &'a UsageIndex<'e>,
    time: RangeInclusive<Millis>,
    /// The folder that each session started in.
    start_folders: HashMap<String, String>,
    pub adviser: Adviser<'a, 'e>,

    pub has_activity: bool,
    pub bill_usd: f64,
    pub subagents_usd: f64,
    pub unpriced_models: BTreeSet<String>,

    pub main_conversations: Traffic,
    pub subagents: Traffic,
    /// The runs that `CLAUDE_CODE_SUBAGENT_MODEL` would move.
    pub followers: Traffic,
    /// The largest first request of a conversation, in tokens.
    pub largest_start_up: u64,
    /// What has been seen to work on each route.
    pub shown: BTreeMap<Route, Shown>,
    /// By folder, since a project's settings can keep an edit from reaching it.
    pub savings: BTreeMap<FolderId, FolderSavings>,
    pub files: HashMap<&'e Key, FileRuns<'e>>,
    /// The agents that ran, but whose model is not chosen in any one place that we know of.
    pub agents_without_source: BTreeSet<String>,
}

/// Where requests went: the folder whose settings applied, and the id of the model that answered.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub folder: FolderId,
    pub model: SmolStr,
}

/// The requests that one edit would apply to.
#[derive(Default)]
pub struct Traffic {
    pub routes: BTreeSet<Route>,
    /// In tokens.
    pub largest_request: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Shown {
    pub cache_of_an_hour: bool,
    pub cache_of_five_minutes: bool,
    pub compaction: bool,
}

#[derive(Default)]
pub struct FolderSavings {
    pub main: Savings,
    pub subagents: Savings,
}

/// The runs of one agent file.
pub struct FileRuns<'a> {
    pub definition: &'a Definition,
    /// Without the runs whose call chose the model, which an edit of the file does not move.
    pub traffic: Traffic,
    /// What one token at the agent's start cost over all of its runs.
    pub usd_per_start_token: f64,
    /// What the priced requests of those runs cost, which no saving can exceed.
    pub usd: f64,
}

impl Traffic {
    fn add(&mut self, route: Option<&Route>, size: u64) {
        self.routes.extend(route.cloned());
        self.largest_request = self.largest_request.max(size);
    }
}

impl<'a, 'e> Observed<'a, 'e> {
    pub fn new(
        index: &'a UsageIndex<'e>,
        time: RangeInclusive<Millis>,
        start_folders: HashMap<String, String>,
    ) -> Self {
        Self {
            index,
            time,
            start_folders,
            adviser: Adviser::new(index),
            has_activity: false,
            bill_usd: 0.0,
            subagents_usd: 0.0,
            unpriced_models: BTreeSet::new(),
            main_conversations: Traffic::default(),
            subagents: Traffic::default(),
            followers: Traffic::default(),
            largest_start_up: 0,
            shown: BTreeMap::new(),
            savings: BTreeMap::new(),
            files: HashMap::new(),
            agents_without_source: BTreeSet::new(),
        }
    }

    /// Every route of the window, since a general setting applies to them all.
    pub fn all_routes(&self) -> BTreeSet<Route> {
        &(&self.main_conversations.routes | &self.subagents.routes) | &self.followers.routes
    }

    pub fn add_run(
        &mut self,
        run: &Invocation,
        source: Option<ModelSource<'e>>,
        requests: &[&PricedRequest],
    ) {
        if !self.time.contains(&run.ts) {
            return;
        }
        self.has_activity = true;
        self.bill_usd += run.cost_usd.unwrap_or(0.0);
        self.subagents_usd += run.cost_usd.unwrap_or(0.0);
        self.unpriced_models.extend(run.unpriced_models.iter().cloned());
        let Some(source) = source else {
            self.agents_without_source.insert(run.subagent_type.clone());
            return;
        };
        let cost = RunCost::new(run, RunTokens::new(requests, self.index.env.prices));
        self.adviser.add(run, cost.as_ref(), source);

        let folder = self.adviser.folder_of(run);
        let route = run.model.as_ref().map(|model| Route { folder, model: as_served(model, run.cloud) });
        let size = largest_request(run, requests);
        if let Some(route) = route.as_ref().filter(|_| !run.failed) {
            self.shown.entry(route.clone()).or_default();
        }
        if source.follows_the_variable() && !chooses_its_model(run) {
            self.followers.add(route.as_ref(), size);
        }
        if let Some(definition) = source.definition() {
            let file = self.files.entry(&definition.key).or_insert_with(|| FileRuns {
                definition,
                traffic: Traffic::default(),
                usd_per_start_token: 0.0,
                usd: 0.0,
            });
            file.usd += requests.iter().filter_map(|priced| priced.usd.as_ref().ok()).sum::<f64>();
            file.usd_per_start_token += replay::usd_per_start_token(requests);
            if !chooses_its_model(run) {
                file.traffic.add(route.as_ref(), size);
            }
        }
    }

    pub fn add_conversation(&mut self, conversation: &Conversation, family: &SessionFamily) {
        let time = self.time.clone();
        let counts = |priced: &PricedRequest| family.billed_at(priced).is_some_and(|ts| time.contains(&ts));
        if !conversation.requests.iter().any(counts) {
            return;
        }
        self.has_activity = true;
        let session = &family.sessions[conversation.session];
        let cwd = self.start_folders.get(&session.id).map(String::as_str);
        let folder = self.adviser.folders.find(cwd, session.project.as_deref());
        let is_main = conversation.actor == Actor::Main;

        let savings = self.savings.entry(folder).or_default();
        let sum = if is_main { &mut savings.main } else { &mut savings.subagents };
        *sum += replay::savings(&conversation.requests, counts);
        self.largest_start_up = self.largest_start_up.max(start_up(conversation, family));

        let mut before = None;
        for priced in conversation.requests.iter().filter(|priced| counts(priced)) {
            self.add_to_bill(priced);
            let request = &priced.request;
            if request.tokens.prompt() == 0 {
                continue;
            }
            let route = Route { folder, model: as_served(&request.model, request.cloud) };
            let traffic = if is_main { &mut self.main_conversations } else { &mut self.subagents };
            traffic.add(Some(&route), request.tokens.prompt());
            let shown = self.shown.entry(route).or_default();
            shown.cache_of_an_hour |= request.tokens.cache_write_1h > 0;
            shown.cache_of_five_minutes |= request.tokens.cache_write > request.tokens.cache_write_1h;
            shown.compaction |= before.is_some_and(|before| parts::is_compaction(before, request));
            before = Some(request);
        }
    }

    /// A run's requests are in the bill already, with the run.
    fn add_to_bill(&mut self, priced: &PricedRequest) {
        match &priced.usd {
            _ if matches!(priced.payer, Payer::Run(_)) => {}
            Ok(usd) => self.bill_usd += usd,
            Err(model) => {
                self.unpriced_models.insert(prices::name_to_show(model).into());
            }
        }
    }
}

/// A run that is known only from a ledger has totals alone. Its context then is taken to be all that it sent
/// anew, which is at least what it had added to the context by its end.
fn largest_request(run: &Invocation, requests: &[&PricedRequest]) -> u64 {
    let totals = tokens_of(run);
    let sizes = requests.iter().map(|priced| priced.request.tokens.prompt());
    sizes.max().unwrap_or(totals.input.saturating_add(totals.cache_write))
}

/// The size of a conversation's first request. It is 0 for a fork and for Claude Code's own helpers, which
/// begin with all of another conversation's context and so show nothing about start-ups.
fn start_up(conversation: &Conversation, family: &SessionFamily) -> u64 {
    let Some(first) = conversation.requests.iter().find(|priced| priced.request.tokens.prompt() > 0) else {
        return 0;
    };
    let starts_afresh = match first.payer {
        Payer::Run(at) => family.runs[at].subagent_type != "fork",
        Payer::Main | Payer::Copy | Payer::Unclaimed => conversation.actor == Actor::Main,
    };
    if starts_afresh { first.request.tokens.prompt() } else { 0 }
}
