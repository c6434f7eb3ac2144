//! Reads sessions' listings, to estimate what a switch saves and to confirm it afterwards.

use std::collections::HashMap;

use anyhow::Result;

use super::proof::{Miss, Proof};
use super::reach::Readers;
use super::savings::{Latest, bytes_saved, can_tell, has_any};
use super::setup::Setup;
use crate::config::client::Client;
use crate::config::places::Places;
use crate::config::switched::{SwitchList, Switched};
use crate::history::store::evidence::AnsweredSession;
use crate::history::store::{Filter, Store};
use crate::inventory::{Inventory, is_bundled};
use crate::model::{Actor, Cause, Id, Kind};
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;
use crate::usage::listed::ListedItems;
use crate::usage::sessions::ListedSession;

/// How far back to search for a session that lists this kind of item.
const MOST_SESSIONS: usize = 20;

/// For reviewing these kinds. An agent's size is known from its file, so agents alone need no session.
pub fn setup<'a>(index: &'a UsageIndex<'_>, kinds: &[Kind]) -> Result<Setup<'a>> {
    let mut latest = Latest::default();
    if kinds != [Kind::Agent] {
        let sessions = index.sessions()?;
        latest.0.extend(
            sessions.newest_with_listings().take(MOST_SESSIONS).map(|session| sessions.listed_in(session)),
        );
    }
    Ok(Setup {
        inventory: index.inventory,
        places: index.env.places,
        readers: Readers::new(index.inventory, index.env),
        latest,
        client: Client(index.store.last_client()?),
        now: index.env.now,
    })
}

pub fn proofs(index: &UsageIndex<'_>) -> Result<Vec<Proof>> {
    let places = index.env.places;
    let mut proofs = Vec::new();
    // Many switches are judged by the same few sessions.
    let mut listed: HashMap<&str, ListedItems> = HashMap::new();
    for switch in SwitchList::in_effect(places, index.env.reach)? {
        if switch.kind == Kind::Tool {
            proofs.push(proof_for_tool(switch, index)?);
            continue;
        }
        let sessions = index.sessions()?;
        let in_reach = || {
            sessions.newest_with_listings().filter(|session| is_in_reach(&switch, &session.stored, places))
        };
        let later: Vec<_> = in_reach()
            .take_while(|session| session.stored.began > switch.since)
            .take(MOST_SESSIONS)
            .collect();
        let earlier: Vec<_> =
            in_reach().filter(|session| session.stored.began <= switch.since).take(MOST_SESSIONS).collect();
        for session in later.iter().chain(&earlier) {
            listed.entry(&session.stored.id).or_insert_with(|| sessions.listed_in(session));
        }
        let with_listing =
            |session: &&ListedSession| (session.stored.id.clone(), &listed[&*session.stored.id]);
        let items = if switch.kind == Kind::Plugin { switch.parts.clone() } else { vec![switch.id()] };
        let after = later.iter().map(with_listing).find(|(_, listed)| can_tell(listed, &items));
        let before = earlier.iter().map(with_listing).find(|(_, listed)| has_any(listed, &items));
        let mut proof = Proof { confirmed: None, session: None, tokens_saved: switch.tokens, switch };
        if let Some((session, after)) = after {
            let before = before.map(|(_, listed)| listed);
            let is_still_listed = has_any(after, &items)
                || is_listed_under_another_name(&proof.switch, &items, before, after, index.inventory);
            proof.session = Some(session);
            proof.confirmed = Some(!is_still_listed);
            if is_still_listed {
                proof.tokens_saved = 0;
            } else if let Some(before) = before {
                proof.tokens_saved = index.inventory.scale.tokens(bytes_saved(&items, before, after));
            } else if after.is_over_budget() && proof.switch.kind.namespace() == Kind::Skill {
                proof.tokens_saved = 0;
            }
        }
        proofs.push(proof);
    }
    Ok(proofs)
}

/// By the newest later session that recorded its tools.
fn proof_for_tool(switch: Switched, index: &UsageIndex<'_>) -> Result<Proof> {
    let sessions = index.sessions()?.all.iter().rev().map(|session| &session.stored);
    let later = sessions.take_while(|session| session.began > switch.since);
    let mut proof =
        Proof { confirmed: None, session: None, tokens_saved: switch.tokens, switch: switch.clone() };
    for session in later
        .filter(|session| !session.is_of_other_profile && is_in_reach(&switch, session, index.env.places))
    {
        if let Some(opening) = index.store.opening_with_snapshot(&session.id, &Actor::Main)? {
            let is_gone = !opening.tools.contains_key(&switch.name);
            proof.confirmed = Some(is_gone);
            proof.session = Some(session.id.clone());
            proof.tokens_saved = if is_gone { switch.tokens } else { 0 };
            break;
        }
    }
    Ok(proof)
}

/// Whether the later session lists something that no other file explains, and that ends like one of the
/// `items` or starts like their plugin.
fn is_listed_under_another_name(
    switch: &Switched,
    items: &[Id],
    before: Option<&ListedItems>,
    after: &ListedItems,
    inventory: &Inventory,
) -> bool {
    let ending = |id: &Id| Id::new(id.kind.namespace(), id.name.rsplit(':').next().unwrap_or_default());
    let prefix = format!("{}:", switch.name.split('@').next().unwrap_or_default());
    after.ids().any(|id| {
        let is_alike =
            items.iter().any(|item| item.kind.namespace() == id.kind && ending(item) == ending(&id))
                || switch.kind == Kind::Plugin && id.name.trim_start_matches("plugin:").starts_with(&prefix);
        // A name that was already listed before the switch is a different item.
        is_alike
            && inventory.named(&id).next().is_none()
            && !is_bundled(&id)
            && !(switch.kind != Kind::Plugin && before.is_some_and(|before| before.has(&id)))
    })
}

fn is_in_reach(switch: &Switched, session: &AnsweredSession, places: &Places) -> bool {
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
