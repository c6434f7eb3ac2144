//! `agentctl prune`: from evidence to verdicts. `gather` reads history and the disk; what decides is pure.

pub mod evidence;
pub mod gather;
pub mod json;
pub mod needs;
pub mod next_steps;
pub mod notes;
pub mod outlook;
pub mod plan;
pub mod reason;
pub mod text;
pub mod verdict;

use std::collections::HashMap;

use crate::config::PruneLimits;
use crate::inventory::mentions::Mention;
use crate::inventory::unreadable::Unreadable;
use crate::inventory::{Definition, Scope};
use crate::model::Kind;
use crate::problems::AgentProblem;
use evidence::Evidence;
use notes::Note;
use reason::{Reason, Verdict};

pub struct Review<'a> {
    /// Sorted by verdict.
    pub items: Vec<Item<'a>>,
    /// Whether the user named the items. They are then archived whatever their verdict.
    pub is_named: bool,
    pub idle_plugins: Vec<IdlePlugin>,
    pub unreadable: Vec<Unreadable>,
    /// Entries of the keep list that match no item.
    pub unmatched_keeps: Vec<String>,
    pub limits: PruneLimits,
}

/// One definition, judged.
pub struct Item<'a> {
    pub definition: &'a Definition,
    pub evidence: Evidence,
    pub reason: Reason,
    pub notes: Vec<Note>,
    /// Only for the verdict `refine`.
    pub problems: Vec<AgentProblem>,
}

/// A plugin with agents, none of whose parts is used.
pub struct IdlePlugin {
    pub id: String,
    pub agents: usize,
    /// What else would be removed with it.
    pub other_parts: Vec<String>,
}

impl Item<'_> {
    pub fn with_mentions(&self) -> (&Definition, &[Mention]) {
        (self.definition, &self.evidence.mentions)
    }

    pub fn verdict(&self) -> Verdict {
        self.reason.verdict()
    }

    /// Whether its verdict would be `remove` if no transcript had referred to it. A name can turn up by chance, so
    /// the checklist offers such an item, unticked.
    pub fn is_held_only_by_its_name(&self) -> bool {
        let evidence = &self.evidence;
        let is_needed = !evidence.mentions.is_empty()
            || !evidence.links.is_empty()
            || !evidence.staying_callers.is_empty()
            || evidence.staying_part.is_some()
            || !self.definition.unseen_parts().is_empty();
        let is_in_doubt = evidence.is_unlisted || evidence.unreadable.is_some();
        matches!(self.reason, Reason::Traced(..) | Reason::TooFewSessions { .. })
            && evidence.is_idle_but_for_its_name
            && evidence.kept.is_none()
            && !is_needed
            && !is_in_doubt
    }

    /// Whether `prune --apply` offers it without being given its name.
    pub fn may_be_offered(&self) -> bool {
        self.verdict() == Verdict::Remove || self.is_held_only_by_its_name()
    }

    /// Whether `prune --apply` archives it, if it takes it without being given its name.
    pub fn is_archived_by_default(&self) -> bool {
        self.may_be_offered()
            && self.definition.kind() == Kind::Agent
            && self.definition.source.scope == Scope::User
            && notes::why_it_stays(self).is_none()
    }

    pub fn can_be_archived(&self) -> bool {
        self.definition.kind() == Kind::Agent
            && matches!(self.definition.source.scope, Scope::User | Scope::Project)
    }
}

/// The plugins that are `remove` and whose agents all are, with the number of those.
fn idle_plugins<'a>(items: &[Item<'a>]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    let mut in_use = Vec::new();
    for item in items {
        let Some(plugin) = item.definition.source.plugin.as_deref() else { continue };
        let kind = item.definition.kind();
        if item.definition.is_disabled() || !matches!(kind, Kind::Agent | Kind::Plugin) {
            continue;
        }
        if kind == Kind::Agent {
            *counts.entry(plugin).or_default() += 1;
        }
        if item.verdict() != Verdict::Remove {
            in_use.push(plugin);
        }
    }
    for plugin in in_use {
        counts.remove(plugin);
    }
    counts
}
