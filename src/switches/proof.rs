//! What later sessions show about a switch: that the item is no longer listed, or that something still calls
//! it.

use std::collections::HashMap;

use anyhow::Result;

use super::savings::{MOST_SESSIONS, bytes_saved, size_of};
use crate::config::places::Places;
use crate::config::switched::{Setting, SwitchList, Switched};
use crate::history::store::evidence::AnsweredSession;
use crate::history::store::{Filter, Store};
use crate::inventory::{Inventory, is_bundled};
use crate::model::listing::{Channel, tool_prefix};
use crate::model::{Actor, Cause, Id, Kind};
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;
use crate::usage::listed::ListedItems;
use crate::usage::sessions::ListedSession;

pub struct Proof {
    pub switch: Switched,
    /// Whether it was absent from the newest session that could have listed it.
    pub confirmed: Option<bool>,
    /// That session.
    pub session: Option<String>,
    /// What each session saves. Until a session tells, this is the estimate from when it was switched off.
    pub tokens_saved: u64,
}

/// A call that Claude Code refused because it did not have what was asked for.
pub struct Miss {
    pub id: Id,
    pub ts: Millis,
    pub project: Option<String>,
}

impl Miss {
    pub fn is_due_to(&self, switch: &Switched) -> bool {
        let is_asked_for = |item: &Id| match (item.kind, self.id.kind) {
            // A server that is off is known only by how its tools spell it.
            (Kind::Mcp, Kind::Mcp) => tool_prefix(&item.name) == tool_prefix(&self.id.name),
            _ => Setting::for_item(item) == Setting::for_item(&self.id),
        };
        self.ts > switch.since
            && (switch.project.is_none() || switch.project == self.project)
            && (is_asked_for(&switch.id()) || switch.parts.iter().any(is_asked_for))
    }
}

/// One for each switch that is in effect.
pub fn proofs(index: &UsageIndex<'_>) -> Result<Vec<Proof>> {
    // Many switches are judged by the same few sessions, so each one's listing is worked out once.
    let mut listings = HashMap::new();
    let mut proofs = Vec::new();
    for switch in SwitchList::in_effect(index.env.places, index.env.reach)? {
        let mut proof = Proof { confirmed: None, session: None, tokens_saved: switch.tokens, switch };
        if proof.switch.kind == Kind::Tool {
            judge_by_tools_sent(&mut proof, index)?;
        } else {
            judge_by_listings(&mut proof, &mut listings, index)?;
        }
        proofs.push(proof);
    }
    Ok(proofs)
}

/// Compares the newest session after the switch that can tell with the newest before it that had the item.
fn judge_by_listings<'a>(
    proof: &mut Proof,
    listings: &mut HashMap<&'a str, ListedItems>,
    index: &'a UsageIndex<'_>,
) -> Result<()> {
    let switch = &proof.switch;
    let sessions = index.sessions()?;
    let in_reach = || {
        let all = sessions.newest_with_listings();
        all.filter(|session| is_in_reach(switch, &session.stored, index.env.places))
    };
    let is_later = |session: &&ListedSession| session.stored.began > switch.since;
    let later: Vec<_> = in_reach().take_while(is_later).take(MOST_SESSIONS).collect();
    let earlier: Vec<_> = in_reach().filter(|session| !is_later(session)).take(MOST_SESSIONS).collect();
    for session in later.iter().chain(&earlier) {
        listings.entry(&session.stored.id).or_insert_with(|| sessions.listed_in(session));
    }
    let listing = |session: &ListedSession| &listings[&*session.stored.id];

    let items = if switch.kind == Kind::Plugin { switch.parts.clone() } else { vec![switch.id()] };
    let Some(session) = later.iter().find(|session| can_tell(listing(session), &items)) else {
        return Ok(());
    };
    let after = listing(session);
    let before = earlier.iter().map(|session| listing(session)).find(|listed| has_any(listed, &items));
    let is_still_listed = has_any(after, &items)
        || is_listed_under_another_name(switch, &items, before, after, index.inventory);

    proof.session = Some(session.stored.id.clone());
    proof.confirmed = Some(!is_still_listed);
    if is_still_listed {
        proof.tokens_saved = 0;
    } else if let Some(before) = before {
        proof.tokens_saved = index.inventory.scale.tokens(bytes_saved(&items, before, after));
    } else if after.is_over_budget() && switch.kind.namespace() == Kind::Skill {
        // Another skill's description has filled the room.
        proof.tokens_saved = 0;
    }
    Ok(())
}

/// No listing has the built-in tools, so the newest later session that recorded its tools decides.
fn judge_by_tools_sent(proof: &mut Proof, index: &UsageIndex<'_>) -> Result<()> {
    let switch = &proof.switch;
    let newest_first = index.sessions()?.all.iter().rev().map(|session| &session.stored);
    for session in newest_first.take_while(|session| session.began > switch.since) {
        if session.is_of_other_profile || !is_in_reach(switch, session, index.env.places) {
            continue;
        }
        if let Some(opening) = index.store.opening_with_snapshot(&session.id, &Actor::Main)? {
            let is_gone = !opening.tools.contains_key(&switch.name);
            proof.confirmed = Some(is_gone);
            proof.session = Some(session.id.clone());
            proof.tokens_saved = if is_gone { switch.tokens } else { 0 };
            break;
        }
    }
    Ok(())
}

/// Whether the session would have listed the items, had they been on. Older clients list some kinds and not
/// others. With no server left nothing lists servers at all, so any listing but that of agents will do for them.
fn can_tell(listed: &ListedItems, items: &[Id]) -> bool {
    let is_listed = |item: &Id| match item.kind {
        Kind::Agent => listed.channels.contains(&Channel::Agents),
        Kind::Skill | Kind::Command => listed.channels.contains(&Channel::Skills),
        Kind::Mcp | Kind::Plugin => listed.channels.iter().any(|channel| *channel != Channel::Agents),
        Kind::Tool => false,
    };
    items.iter().any(is_listed)
}

fn has_any(listed: &ListedItems, items: &[Id]) -> bool {
    items.iter().any(|item| size_of(listed, item).is_some())
}

/// A later Claude Code may list an item under another prefix, which the switch would then miss. This looks for
/// a name that no file explains, and that ends like one of the `items` or starts like their plugin.
fn is_listed_under_another_name(
    switch: &Switched,
    items: &[Id],
    before: Option<&ListedItems>,
    after: &ListedItems,
    inventory: &Inventory,
) -> bool {
    let is_plugin = switch.kind == Kind::Plugin;
    let ending = |id: &Id| Id::new(id.kind.namespace(), id.name.rsplit(':').next().unwrap_or_default());
    let prefix = format!("{}:", switch.name.split('@').next().unwrap_or_default());
    after.ids().any(|id| {
        let ends_alike =
            items.iter().any(|item| item.kind.namespace() == id.kind && ending(item) == ending(&id));
        let starts_alike = is_plugin && id.name.trim_start_matches("plugin:").starts_with(&prefix);
        let is_explained = inventory.named(&id).next().is_some() || is_bundled(&id);
        // A name that was listed beside the item before the switch is a different item. Under a plugin's
        // prefix, though, it is a part of that plugin.
        let is_another_item = !is_plugin && before.is_some_and(|before| before.has(&id));
        (ends_alike || starts_alike) && !is_explained && !is_another_item
    })
}

/// Whether a session would have had the item but for the switch. One elsewhere lacks it anyway.
fn is_in_reach(switch: &Switched, session: &AnsweredSession, places: &Places) -> bool {
    let is_under = |folder: &String| {
        let mut places_of_session = session.project.iter().chain(&session.cwd);
        places_of_session.any(|place| places.expand(place).starts_with(places.expand(folder)))
    };
    let is_in_project = switch.project.is_none() || switch.project == session.project;
    is_in_project && (switch.loaded_in.is_empty() || switch.loaded_in.iter().any(is_under))
}

/// The refused calls since that time, whatever took their item away.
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
