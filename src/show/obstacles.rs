//! Why something is not picked.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::config::settings::Switch;
use crate::context::listing_cost::Sent;
use crate::inventory::agent_file::Flaw;
use crate::inventory::descriptions::Descriptions;
use crate::inventory::{Definition, Inventory, State, descriptions, lint};
use crate::model::listing::ServerState;
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::files::are_nested;
use crate::usage::sessions::ListedSessions;
use crate::usage::uses::is_close;

const MOST_OVERLAPS: usize = 3;

pub enum Obstacle {
    NotLoaded(PathBuf, Flaw),
    Disabled(Id, Switch),
    /// `disable-model-invocation`.
    TypedOnly(Switch),
    Shadowed(PathBuf),
    NoTools(PathBuf, Flaw),
    /// With the time of each session in which it has failed since it last started.
    Failing(Id, Vec<Millis>),
    NeedsSignIn,
    DescriptionDropped,
    /// With the reason why its frontmatter is ignored, if it is.
    DescriptionVague(Switch, Option<Flaw>),
    Overlaps {
        other: Id,
        uses: u64,
    },
    MisnamedCalls {
        spelled: String,
        meant: String,
        calls: u64,
    },
}

/// What is known of one definition besides its file.
pub struct Circumstances<'a> {
    /// The line that keeps it off in the folder at hand.
    pub switch: Option<&'a Switch>,
    /// The definition that takes its place there.
    pub winner: Option<&'a Definition>,
    /// What its listings show.
    pub in_listings: Option<Obstacle>,
    /// Those that [`overlapping`] finds, with the number of their uses.
    pub overlaps: Vec<(&'a Definition, u64)>,
    /// Calls that failed because Claude Code knew no such name.
    pub unknown_names: &'a BTreeMap<Id, u64>,
}

pub fn find(definition: &Definition, inventory: &Inventory, known: Circumstances<'_>) -> Vec<Obstacle> {
    let at_line = |line: usize| Switch { path: definition.path().into(), line };
    let mut found = Vec::new();
    match (&definition.state, known.switch) {
        (State::Broken(flaw), _) => return vec![Obstacle::NotLoaded(definition.path().into(), flaw.clone())],
        (State::Disabled(switch), _) | (State::On, Some(switch)) => {
            let plugin = definition.source.plugin.as_ref().map(|id| Id::new(Kind::Plugin, id));
            let plugin = plugin.filter(|id| inventory.named(id).any(Definition::is_disabled));
            found.push(Obstacle::Disabled(plugin.unwrap_or(definition.key.id.clone()), switch.clone()));
        }
        (State::On, None) => {}
    }
    found.extend(known.winner.map(|winner| Obstacle::Shadowed(winner.path().into())));
    if let Some(flaw) = definition.agent().and_then(lint::lack_of_tools) {
        found.push(Obstacle::NoTools(definition.path().into(), flaw));
    }
    found.extend(known.in_listings);
    if let Some(line) = definition.skill().and_then(|skill| skill.typed_only) {
        found.push(Obstacle::TypedOnly(at_line(line)));
    } else if let Some(description) = definition.description() {
        let flaw = definition.skill().and_then(|skill| skill.flaw.clone());
        if flaw.is_some() || descriptions::is_vague(description) {
            let line = definition.agent().map(|agent| agent.line_of("description"));
            let line = line.or(definition.skill().map(|skill| skill.description_line)).unwrap_or(1);
            found.push(Obstacle::DescriptionVague(
                at_line(flaw.as_ref().map_or(line, |flaw| flaw.line)),
                flaw,
            ));
        }
        for (other, uses) in &known.overlaps {
            found.push(Obstacle::Overlaps { other: other.key.id.clone(), uses: *uses });
        }
    }
    for (called, calls) in known.unknown_names {
        if inventory.named(called).next().is_none() && is_close(called, definition) {
            let spelled = called.name.clone();
            found.push(Obstacle::MisnamedCalls { spelled, meant: definition.name().into(), calls: *calls });
        }
    }
    found
}

pub fn of_listing(id: &Id, sent: Option<Sent>, sessions: &ListedSessions) -> Option<Obstacle> {
    match sent?.failing {
        Some(ServerState::Failed) => Some(Obstacle::Failing(id.clone(), sessions.failed_starts(id))),
        Some(ServerState::NeedsAuth) => Some(Obstacle::NeedsSignIn),
        None => sent?.is_bare.then_some(Obstacle::DescriptionDropped),
    }
}

/// The closest few, among those that some session lists beside it.
pub fn overlapping<'a>(definition: &'a Definition, inventory: &'a Inventory) -> Vec<&'a Definition> {
    let is_rival = |other: &&Definition| {
        let can_meet = match (&definition.source.project, &other.source.project) {
            (Some(a), Some(b)) => are_nested(a, b),
            _ => true,
        };
        can_meet
            && other.kind().namespace() == definition.kind().namespace()
            && other.name() != definition.name()
            && !other.is_disabled()
            && other.skill().is_none_or(|skill| skill.typed_only.is_none())
    };
    let mut all = vec![definition];
    all.extend(inventory.working().filter(is_rival));
    let descriptions = Descriptions::new(all.iter().map(|each| each.description().unwrap_or_default()));
    descriptions.overlapping(0).into_iter().take(MOST_OVERLAPS).map(|at| all[at]).collect()
}
