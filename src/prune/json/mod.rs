//! `prune --json`.

pub mod lists;

use std::collections::HashMap;

use serde::Serialize;

use super::plan::{Action, Candidate, Plan};
use super::reason::Verdict;
use super::text::reasons;
use super::{Item, outlook, text};
use crate::config::PruneLimits;
use crate::inventory::{Inventory, Scope};
use crate::model::{Id, Kind};
use crate::output::View;
use crate::sys::clock;

#[derive(Serialize)]
pub struct Prune<'a> {
    agents: Vec<EntryJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extensions: Option<Vec<EntryJson<'a>>>,
    idle_plugins: Vec<IdlePluginJson<'a>>,
    archived: Vec<&'a str>,
    disabled: Vec<&'a Id>,
    unreadable: Vec<UnreadableJson<'a>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    kind: Kind,
    name: &'a str,
    #[serde(flatten)]
    judged: Judged,
    last_used: Option<String>,
    plugin: Option<&'a str>,
    /// What `--apply --yes` does with it.
    action: Option<&'static str>,
    tokens_saved_estimate: u64,
    judged_from: Option<String>,
}

/// The default means an agent that has no file.
#[derive(Default, Serialize)]
pub struct Judged {
    scope: Option<Scope>,
    path: Option<String>,
    verdict: Option<Verdict>,
    reason: Option<String>,
    notes: Vec<String>,
    days_on_offer: Option<u32>,
    sessions_on_offer: Option<u32>,
    days_on_offer_since_use: Option<u32>,
    sessions_on_offer_since_use: Option<u32>,
    context_tokens_estimate: Option<u64>,
}

#[derive(Serialize)]
struct IdlePluginJson<'a> {
    plugin: &'a str,
    agents: usize,
    command: String,
    also_brings: &'a [String],
}

#[derive(Serialize)]
struct UnreadableJson<'a> {
    path: String,
    cause: &'a str,
}

impl<'a> Prune<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        done: &[&'a Candidate<'a>],
        inventory: &Inventory,
        view: View<'_>,
    ) -> Self {
        let review = plan.review;
        let mut actions = HashMap::new();
        for candidate in plan.taken_by_yes() {
            let word = if candidate.action == Action::Archive { "archive" } else { "disable" };
            actions.extend(candidate.items.iter().map(|item| (&item.definition.key, word)));
        }
        let entry = |item: &'a Item<'a>| {
            let definition = item.definition;
            let ready = outlook::ready_at(item, review.limits, view.now);
            EntryJson {
                kind: definition.kind(),
                name: definition.name(),
                judged: Judged {
                    notes: plan.notes(item).map(|note| reasons::note(note, view)).collect(),
                    ..Judged::new(item, review.limits, view)
                },
                last_used: item.evidence.last_used.map(clock::iso),
                plugin: definition.source.plugin.as_deref(),
                action: actions.get(&definition.key).copied(),
                tokens_saved_estimate: plan.saving(item),
                judged_from: ready.filter(|_| item.verdict() == Verdict::TooEarly).map(clock::local_date),
            }
        };
        let agents = review.items.iter().filter(|item| inventory.is_listed_agent(item.definition)).map(entry);
        let extensions = plan.asked.kinds.map(|kinds| {
            let is_asked_for = |item: &&Item<'_>| {
                let definition = item.definition;
                definition.kind() != Kind::Agent
                    && (kinds.contains(&definition.kind()) || actions.contains_key(&definition.key))
            };
            review.items.iter().filter(is_asked_for).map(entry).collect()
        });
        let (archived, disabled): (Vec<&Candidate>, Vec<_>) =
            done.iter().partition(|candidate| candidate.action == Action::Archive);
        let idle_plugins = review.idle_plugins.iter().map(|plugin| IdlePluginJson {
            plugin: &plugin.id,
            agents: plugin.agents,
            command: text::disable_command(plugin),
            also_brings: &plugin.other_parts,
        });
        let unreadable = review
            .unreadable
            .iter()
            .map(|file| UnreadableJson { path: file.path.to_string_lossy().into(), cause: &file.cause });
        Self {
            agents: agents.collect(),
            idle_plugins: idle_plugins.collect(),
            extensions,
            archived: archived.iter().map(|candidate| candidate.definition().name()).collect(),
            disabled: disabled.iter().map(|candidate| candidate.id()).collect(),
            unreadable: unreadable.collect(),
        }
    }
}

impl Judged {
    pub fn new(item: &Item<'_>, limits: PruneLimits, view: View<'_>) -> Self {
        let loads = !item.definition.is_broken();
        Self {
            scope: Some(item.definition.source.scope),
            path: Some(item.definition.path().to_string_lossy().into()),
            verdict: Some(item.verdict()),
            reason: Some(reasons::reason(item, limits, view)),
            notes: item.notes.iter().map(|note| reasons::note(note, view)).collect(),
            days_on_offer: loads.then_some(item.evidence.available.days),
            sessions_on_offer: loads.then_some(item.evidence.available.sessions),
            days_on_offer_since_use: loads.then_some(item.evidence.available_since_use.days),
            sessions_on_offer_since_use: loads.then_some(item.evidence.available_since_use.sessions),
            context_tokens_estimate: loads.then_some(item.evidence.context_tokens),
        }
    }
}
