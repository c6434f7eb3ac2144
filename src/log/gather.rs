//! Reads the names and the uses that `log` lists.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;

use crate::history::store::{Filter, Store};
use crate::model::Kind;
use crate::model::invocation::Status;
use crate::model::uses::Use;
use crate::sys::clock::Millis;

/// The names of one kind that history has.
pub fn recorded_names(store: &Store, kind: Kind) -> Result<BTreeSet<String>> {
    if kind == Kind::Agent {
        return store.agent_names();
    }
    let mut names = BTreeSet::new();
    store.each_use(Millis::MIN..=Millis::MAX, |line| {
        names.extend(name_as(&line, kind).cloned());
        Ok(())
    })?;
    Ok(names)
}

/// The last `limit` uses that match, and how many match in all.
pub fn last_uses(
    store: &Store,
    kind: Kind,
    filter: &Filter<'_>,
    limit: Option<usize>,
) -> Result<(Vec<Use>, usize)> {
    let mut kept = VecDeque::new();
    let mut total = 0;
    store.each_use(filter.time.clone(), |line| {
        if matches(&line, kind, filter) {
            total += 1;
            kept.push_back(line);
            if limit.is_some_and(|limit| kept.len() > limit) {
                kept.pop_front();
            }
        }
        Ok(())
    })?;
    Ok((kept.into(), total))
}

/// A use of a plugin's part is also a use of the plugin.
fn name_as(line: &Use, kind: Kind) -> Option<&String> {
    if kind == Kind::Plugin { line.plugin.as_ref() } else { (line.kind == kind).then_some(&line.name) }
}

fn matches(line: &Use, kind: Kind, filter: &Filter<'_>) -> bool {
    name_as(line, kind).is_some_and(|name| filter.agents.is_empty() || filter.agents.contains(name))
        && (filter.statuses.is_empty() || filter.statuses.contains(&line.status))
        && (!filter.only_failed || line.status == Status::Error)
        && filter.session.is_none_or(|start| line.session_id.starts_with(start))
        && filter.origin.is_none_or(|origin| line.origin.as_deref() == Some(origin))
}
