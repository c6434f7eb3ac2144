//! `prune --apply`: choosing among the candidates, and taking the chosen ones.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::checklist::{ChecklistRow, Choice};
use super::{Context, checklist, console, disable, index};
use crate::change::Change;
use crate::change::archive::ArchiveRequest;
use crate::config::keep::Kept;
use crate::config::switched::{SwitchKey, Switched};
use crate::inventory::{Definition, Key};
use crate::model::{Id, Kind};
use crate::prune;
use crate::prune::plan::{Action, Candidate, Plan};
use crate::prune::text::applied;
use crate::switches::setup::Setup;
use crate::sys::clock::Millis;
use crate::sys::text::some_of;

/// What the user chose at the checklist. It outlives the review that they were shown.
#[derive(Default)]
pub struct Answers {
    ticked: HashMap<Key, SeenState>,
    pub keeps: Vec<Kept>,
}

/// What was known of a candidate when it was ticked.
#[derive(PartialEq)]
struct SeenState {
    action: Action,
    /// Each of its files, with its last use and whether it was kept.
    items: Vec<(Key, Option<Millis>, bool)>,
}

impl SeenState {
    fn read(candidate: &Candidate<'_>) -> Self {
        let mut items = Vec::new();
        for item in &candidate.items {
            items.push((
                item.definition.key.clone(),
                item.evidence.last_seen(),
                item.evidence.kept.is_some(),
            ));
        }
        Self { action: candidate.action.clone(), items }
    }
}

pub fn ask(plan: &Plan<'_>, context: &Context) -> Result<Answers> {
    let mut answers = Answers::default();
    if plan.candidates.is_empty() {
        return Ok(answers);
    }
    let view = context.view().plain();
    let mut rows = Vec::new();
    for (candidate, needs) in plan.candidates.iter().zip(plan.needs_among_candidates()) {
        let definition = candidate.definition();
        let has_own_file = definition.source.plugin.is_none() && definition.kind() != Kind::Mcp;
        let own_items = candidate.items.iter().filter(|_| has_own_file);
        rows.push(ChecklistRow {
            name: prune::text::label(candidate.items[0], plan),
            summary: prune::text::reason(candidate.items[0], plan, view),
            description: definition.description().unwrap_or_default().into(),
            details: applied::details(candidate, plan, view),
            files: own_items.map(|item| item.definition.path().into()).collect(),
            can_be_kept: true,
            needs,
            choice: if candidate.needs_confirmation { Choice::Unticked } else { Choice::Ticked },
        });
    }
    let choices = checklist::ask(applied::title(plan), rows)?.unwrap_or_default();
    for (candidate, choice) in plan.candidates.iter().zip(choices) {
        match choice {
            Choice::Ticked => {
                answers.ticked.insert(candidate.definition().key.clone(), SeenState::read(candidate));
            }
            Choice::Kept(reason) => answers.keeps.push(keep_entry(candidate.definition(), reason, context)),
            Choice::Unticked => {}
        }
    }
    Ok(answers)
}

fn keep_entry(definition: &Definition, reason: String, context: &Context) -> Kept {
    // A plugin's folder changes with its version, and a switch reaches every folder alike.
    let is_own_agent = definition.kind() == Kind::Agent && definition.source.plugin.is_none();
    let folder = is_own_agent.then(|| context.places.shorten(&definition.source.folder));
    Kept { kind: Some(definition.kind()), name: definition.name().into(), reason, until: None, folder }
}

impl Answers {
    /// The ticked candidates for which a fresh review says the same. It names the others.
    pub fn still_ticked<'a>(&self, fresh: &'a Plan<'a>) -> Vec<&'a Candidate<'a>> {
        let mut chosen: Vec<&Candidate> = fresh.candidates.iter().collect();
        chosen.retain(|candidate| {
            self.ticked.get(&candidate.definition().key) == Some(&SeenState::read(candidate))
        });
        let going: HashSet<&Key> = chosen.iter().map(|candidate| &candidate.definition().key).collect();
        let mut left: Vec<&str> =
            self.ticked.keys().filter(|key| !going.contains(key)).map(|key| key.id.name.as_str()).collect();
        left.sort();
        if !left.is_empty() {
            console::note(&format!(
                "Left alone, since the evidence changed while the list was open: {}.",
                some_of(left, 8)
            ));
        }
        chosen
    }
}

/// Takes all of these or none. Returns those for which there was something to do.
pub fn take<'a>(
    chosen: &[&'a Candidate<'a>],
    keeps: &[Kept],
    change: &Change<'_>,
    setup: &Setup<'_>,
    context: &Context,
) -> Result<Vec<&'a Candidate<'a>>> {
    let (to_archive, to_switch): (Vec<&Candidate>, Vec<_>) =
        chosen.iter().partition(|candidate| candidate.action == Action::Archive);
    let mut requests = Vec::new();
    for candidate in &to_archive {
        requests.push(ArchiveRequest {
            name: candidate.id().name.clone(),
            folder: candidate.definition().source.folder.clone(),
            paths: candidate.items.iter().map(|item| item.definition.path().into()).collect(),
        });
    }
    let mut orders = Vec::new();
    let mut owners = Vec::new();
    for candidate in to_switch {
        for project in candidate.action.places() {
            orders.push(setup.order(
                candidate.id(),
                project,
                candidate.items.iter().map(|item| item.with_mentions()).collect(),
            )?);
            owners.push(&candidate.definition().key);
        }
    }
    let switches: Vec<Switched> = orders.iter().map(|order| order.switch.clone()).collect();
    let made = change.make(|draft| {
        draft.add_keeps(keeps)?;
        Ok((draft.switch_off(&switches)?, draft.archive(&requests)?))
    })?;
    let (switched, folders) = made.value;
    index::refresh_all(requests.into_iter().map(|request| request.folder), context);
    let going: Vec<Id> = chosen.iter().map(|candidate| candidate.id().clone()).collect();
    disable::warn(&orders, &going, &switched.changed, setup, context);

    let changed: HashSet<SwitchKey> = switched.changed.iter().map(Switched::key).collect();
    let mut done: HashSet<&Key> = HashSet::new();
    for (switch, owner) in switches.iter().zip(owners) {
        done.extend(changed.contains(&switch.key()).then_some(owner));
    }
    for (candidate, folder) in to_archive.iter().zip(folders) {
        done.extend(folder.exists().then_some(&candidate.definition().key));
    }
    Ok(chosen.iter().copied().filter(|candidate| done.contains(&candidate.definition().key)).collect())
}
