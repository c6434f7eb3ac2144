//! The verdict on each definition. Evidence in, verdicts out, whatever the kind.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::evidence::{Availability, Evidence};
use super::reason::{Reason, Verdict};
use super::{Item, Review, needs};
use crate::config::PruneLimits;
use crate::inventory::mentions::Mention;
use crate::inventory::{Definition, Inventory, Source, State};
use crate::model::Id;
use crate::sys::clock::{DAY, Millis};
use crate::sys::files::are_nested;
use crate::tune::profile::Profile;

const MOST_CALLED: usize = 5;

pub fn judge(all: Vec<(&Definition, Evidence)>, limits: PruneLimits, now: Millis) -> Vec<Item<'_>> {
    let most_called = most_called(&all);
    let used_plugins = needs::used_plugins(all.iter().map(|(definition, evidence)| (*definition, evidence)));
    let mut items = Vec::new();
    for (definition, mut evidence) in all {
        // The parts of a plugin that nobody uses do not keep each other.
        if let Some(plugin) =
            definition.source.plugin.as_ref().filter(|plugin| !used_plugins.contains(plugin))
        {
            evidence.mentions.retain(|mention| mention.plugin.as_ref() != Some(plugin));
            evidence.idle_callers.retain(|caller| caller.plugin.as_ref() != Some(plugin));
        }
        let mut reason = match &definition.state {
            State::Broken(flaw) => Reason::DoesNotLoad(flaw.clone()),
            State::Disabled(switch) => Reason::SwitchedOff(switch.clone()),
            State::On => weigh(&evidence, limits, now),
        };
        if matches!(reason, Reason::InUse) && most_called.contains(&(&definition.key.id, &definition.source))
        {
            reason = Reason::MostCalled(Profile::default());
        }
        items.push(Item { definition, evidence, reason, notes: Vec::new(), problems: Vec::new() });
    }
    needs::spare_duplicates(&mut items);
    needs::add_declared_callers(&mut items, &used_plugins);
    needs::spare(&mut items, |_| true);
    items
}

/// Judges again by one project's uses and sessions alone. The items must have their evidence by project.
pub fn narrow(review: &mut Review<'_>, root: &Path, inventory: &Inventory, now: Millis) {
    review.idle_plugins.clear();
    review.items.retain(|item| item.definition.is_in_project(root));
    for item in review.items.iter_mut().filter(|item| !item.definition.is_broken()) {
        item.reason = match inventory.switches.at(Some(root)).switch_for(item.definition) {
            Some(switch) => Reason::SwitchedOff(switch.clone()),
            None => reason_in(item, root, review.limits, now),
        };
        let here = item.evidence.by_project.get(root).cloned().unwrap_or_default();
        item.evidence.last_used = here.last_used;
        item.evidence.last_trace = here.last_trace;
        item.evidence.available_since_use = here.available_since_use;
        item.evidence.is_idle_but_for_its_name = here.is_idle_but_for_its_name;
        // These notes are about moving its file, which a switch does not do.
        item.notes.clear();
    }
    needs::spare(&mut review.items, |mention| applies_in(mention, root));
}

/// The projects in which an item that is used elsewhere has the verdict `remove`.
pub fn idle_in<'a>(item: &'a Item<'_>, limits: PruneLimits, now: Millis) -> Vec<&'a PathBuf> {
    let mut projects = Vec::new();
    if item.evidence.last_used.is_none() || !matches!(item.definition.state, State::On) {
        return projects;
    }
    for root in item.evidence.by_project.keys() {
        if item.verdict() != Verdict::Remove
            && reason_in(item, root, limits, now).verdict() == Verdict::Remove
        {
            projects.push(root);
        }
    }
    projects
}

/// The verdict on something that is on, by the uses and sessions of one project alone.
fn reason_in(item: &Item<'_>, root: &Path, limits: PruneLimits, now: Millis) -> Reason {
    let all = &item.evidence;
    let here = all.by_project.get(root).cloned().unwrap_or_default();
    let evidence = Evidence {
        last_used: here.last_used,
        last_trace: here.last_trace,
        is_unlisted: all.is_unlisted,
        available_since_use: here.available_since_use,
        kept: all.kept.clone(),
        mentions: all.mentions.iter().filter(|mention| applies_in(mention, root)).cloned().collect(),
        unreadable: all.unreadable.clone(),
        ..Evidence::default()
    };
    let reason = weigh(&evidence, limits, now);
    if !matches!(reason.verdict(), Verdict::Remove | Verdict::TooEarly) {
        return reason;
    }
    if !item.definition.unseen_parts().is_empty() {
        return Reason::UseCannotBeSeen(item.definition.unseen_parts().to_vec());
    }
    match (&all.staying_part, &item.reason) {
        (Some(part), _) => Reason::PartStays(part.clone()),
        (None, Reason::Needed { callers }) if !callers.is_empty() => item.reason.clone(),
        _ => reason,
    }
}

/// A mention in another project's files does not count here.
fn applies_in(mention: &Mention, root: &Path) -> bool {
    mention.project_folder.as_ref().is_none_or(|folder| are_nested(root, folder))
}

fn most_called<'a>(all: &[(&'a Definition, Evidence)]) -> HashSet<(&'a Id, &'a Source)> {
    let mut called: Vec<_> = all
        .iter()
        .filter(|(definition, evidence)| {
            evidence.recent.calls > evidence.recent.denied
                && definition.agent().is_some()
                && !definition.is_disabled()
        })
        .collect();
    called.sort_by_key(|(_, evidence)| {
        Reverse((evidence.recent.calls - evidence.recent.denied, evidence.last_used))
    });
    let mut most = HashSet::new();
    for (definition, _) in called {
        if most.len() < MOST_CALLED {
            most.insert((&definition.key.id, &definition.source));
        }
    }
    most
}

fn weigh(evidence: &Evidence, limits: PruneLimits, now: Millis) -> Reason {
    let is_used_within =
        |days: u32| evidence.last_used.is_some_and(|last| last >= now - i64::from(days) * DAY);
    let Availability { days, sessions } = evidence.missing_availability(limits);
    if is_used_within(limits.active_days) {
        Reason::InUse
    } else if is_used_within(limits.hold_days) {
        Reason::UsedLately
    } else if let Some((ts, sign)) =
        evidence.last_trace.clone().filter(|(ts, _)| *ts >= now - i64::from(limits.hold_days) * DAY)
    {
        Reason::Traced(ts, sign)
    } else if let Some(kept) = &evidence.kept {
        Reason::Kept(kept.clone())
    } else if !evidence.mentions.is_empty() || !evidence.links.is_empty() {
        Reason::Needed { callers: Vec::new() }
    } else if evidence.is_unlisted {
        Reason::Unlisted
    } else if days > 0 || sessions > 0 {
        Reason::TooFewSessions { days, sessions }
    } else if let Some(path) = &evidence.unreadable {
        Reason::Unreadable(path.clone())
    } else {
        Reason::Idle
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prune::evidence::Availability;

    #[test]
    fn each_limit_holds_to_the_day() {
        const NOW: Millis = 100 * DAY;
        for (last_used, days, sessions, want) in [
            (Some(NOW - 7 * DAY), 0, 0, Verdict::Active),
            (Some(NOW - 7 * DAY - 1), 0, 0, Verdict::Hold),
            (Some(NOW - 30 * DAY), 29, 60, Verdict::Hold),
            (Some(NOW - 30 * DAY - 1), 29, 60, Verdict::Remove),
            (None, 14, 10, Verdict::Remove),
            (None, 13, 99, Verdict::TooEarly),
            (None, 99, 9, Verdict::TooEarly),
        ] {
            let evidence = Evidence {
                last_used,
                available_since_use: Availability { days, sessions },
                ..Evidence::default()
            };
            assert_eq!(weigh(&evidence, PruneLimits::default(), NOW).verdict(), want, "{evidence:?}");
        }
    }
}
