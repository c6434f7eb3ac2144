//! Reads what sessions were sent, to size a switch before it is set and to prove it afterwards.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::Sources;
use crate::config::places::Places;
use crate::config::project::Reach;
use crate::config::switched::{SwitchList, Switched};
use crate::inventory::Inventory;
use crate::model::listing::{Channel, tokens};
use crate::model::{Actor, Cause, Id, Kind};
use crate::review::client::Client;
use crate::review::proof::{Miss, Proof};
use crate::review::sent::{Latest, bytes_saved, can_tell, has_any};
use crate::review::switching::Setup;
use crate::store::proof::ListedSession;
use crate::store::{Filter, Store};
use crate::sys::clock::Millis;
use crate::usage::offered::{Offered, Servers};

/// How far back to search for a session that lists the kind of thing in question.
const MOST_SESSIONS: usize = 20;

impl<'a> Sources<'a> {
    /// For reviewing these kinds. An agent's size is known from its file, so agents alone need no session.
    pub fn setup(&self, kinds: &[Kind]) -> Result<Setup<'a>> {
        let places = self.env.places;
        let latest = if kinds == [Kind::Agent] {
            Latest::default()
        } else {
            latest(self.store, self.inventory, places, self.env.now)?
        };
        Ok(Setup {
            inventory: self.inventory,
            places,
            latest,
            client: Client(self.store.last_client()?),
            now: self.env.now,
        })
    }
}

fn latest(store: &Store, inventory: &Inventory, places: &Places, now: Millis) -> Result<Latest> {
    let servers = inventory.of_kind(Kind::Mcp).map(|definition| definition.name().to_owned());
    let mut reader = Reader::new(store, servers.collect());
    let sessions = store.listed_sessions(&places.projects().to_string_lossy(), now)?;
    let all = sessions.iter().take(MOST_SESSIONS).map(|session| reader.sent(&session.id));
    Ok(Latest(all.collect::<Result<_>>()?))
}

pub fn proofs(store: &Store, places: &Places, reach: Reach, now: Millis) -> Result<Vec<Proof>> {
    let switches = SwitchList::in_effect(places, reach)?;
    if switches.is_empty() {
        return Ok(Vec::new());
    }
    let sessions = store.listed_sessions(&places.projects().to_string_lossy(), now)?;
    let mut servers = Vec::new();
    for switch in &switches {
        let things = switch.parts.iter().cloned().chain([switch.id()]);
        servers.extend(things.filter(|thing| thing.kind == Kind::Mcp).map(|thing| thing.name));
    }
    let mut reader = Reader::new(store, servers);
    let mut proofs = Vec::new();
    for switch in switches {
        let things = if switch.kind == Kind::Plugin { switch.parts.clone() } else { vec![switch.id()] };
        let mut in_reach: Vec<&ListedSession> = sessions.iter().collect();
        in_reach.retain(|session| is_in_reach(&switch, session, places));
        let (later, earlier) =
            in_reach.split_at(in_reach.partition_point(|session| session.began > switch.since));
        let after = reader.first(later, |sent| can_tell(sent, &things))?;
        let mut proof = Proof { confirmed: None, session: None, tokens_saved: switch.tokens, switch };
        if let Some((session, after)) = after {
            proof.session = Some(session.id.clone());
            proof.confirmed = Some(!has_any(&after, &things));
            if has_any(&after, &things) {
                proof.tokens_saved = 0;
            } else if let Some((_, before)) = reader.first(earlier, |sent| has_any(sent, &things))? {
                proof.tokens_saved = tokens(bytes_saved(&things, &before, &after));
            } else if after.is_over_budget() && matches!(proof.switch.kind, Kind::Skill | Kind::Command) {
                proof.tokens_saved = 0;
            }
        }
        proofs.push(proof);
    }
    Ok(proofs)
}

fn is_in_reach(switch: &Switched, session: &ListedSession, places: &Places) -> bool {
    let is_under = |folder: &String| {
        let mut places_of_session = session.project.iter().chain(&session.cwd);
        places_of_session.any(|place| places.expand(place).starts_with(places.expand(folder)))
    };
    let is_in_project = switch.project.is_none() || switch.project == session.project;
    is_in_project && (switch.loaded_in.is_empty() || switch.loaded_in.iter().any(is_under))
}

pub fn misses(store: &Store, since: Millis, now: Millis) -> Result<Vec<Miss>> {
    let is_miss = |cause: Option<Cause>| {
        matches!(
            cause,
            Some(Cause::UnknownAgent | Cause::UnknownSkill | Cause::UnknownTool | Cause::SwitchedOff)
        )
    };
    let mut misses = Vec::new();
    store.each_invocation(&Filter::during(since..=now), |run| {
        if is_miss(run.cause) {
            misses.push(Miss {
                id: Id::new(Kind::Agent, run.subagent_type),
                ts: run.ts,
                project: run.project,
            });
        }
        Ok(())
    })?;
    store.each_use(since..=now, |line| {
        if is_miss(line.cause) {
            misses.push(Miss { id: Id::new(line.kind, line.name), ts: line.ts, project: line.project });
        }
        Ok(())
    })?;
    Ok(misses)
}

/// Many switches are judged by the same few sessions, so each is read once.
struct Reader<'a> {
    store: &'a Store,
    /// The raw names of the servers that will be asked about.
    servers: Vec<String>,
    read: HashMap<String, Rc<Offered>>,
}

impl<'a> Reader<'a> {
    fn new(store: &'a Store, servers: Vec<String>) -> Self {
        Self { store, servers, read: HashMap::new() }
    }

    fn first<'s>(
        &mut self,
        sessions: &[&'s ListedSession],
        fits: impl Fn(&Offered) -> bool,
    ) -> Result<Option<(&'s ListedSession, Rc<Offered>)>> {
        for session in sessions.iter().take(MOST_SESSIONS) {
            let sent = self.sent(&session.id)?;
            if fits(&sent) {
                return Ok(Some((session, sent)));
            }
        }
        Ok(None)
    }

    /// All that the session's own agent was offered. A tool that it chose to load is no part of the offer.
    fn sent(&mut self, session: &str) -> Result<Rc<Offered>> {
        if !self.read.contains_key(session) {
            let mut listings = Vec::new();
            for offer in self.store.offers(session)? {
                if offer.actor == Actor::Main
                    && let Some(listing) = self.store.listing(offer.listing)?
                    && listing.channel != Channel::LoadedSchemas
                {
                    listings.push(listing);
                }
            }
            let servers = Servers::new(self.servers.iter().map(String::as_str), &listings);
            let sent = Offered::of(&listings, &servers);
            self.read.insert(session.into(), Rc::new(sent));
        }
        Ok(self.read[session].clone())
    }
}
