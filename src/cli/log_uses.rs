//! `agentctl log --kind`, for other kinds than agents.

use std::collections::VecDeque;
use std::io::Write;

use anyhow::Result;

use super::{Context, console};
use crate::history::store::{Filter, Store};
use crate::model::Kind;
use crate::model::uses::Use;
use crate::output;
use crate::show::extension;

/// Prints the last `limit` uses, and returns how many there are.
pub fn print(
    kind: Kind,
    filter: &Filter<'_>,
    limit: Option<usize>,
    as_json: bool,
    store: &Store,
    context: &Context,
) -> Result<usize> {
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
    if as_json {
        let mut out = console::stream();
        for line in &kept {
            writeln!(out, "{}", output::inert_json(line.line()))?;
        }
        out.flush()?;
    } else if !kept.is_empty() {
        console::print(&extension::log(kept.make_contiguous(), context.view()))?;
    }
    Ok(total)
}

fn matches(line: &Use, kind: Kind, filter: &Filter<'_>) -> bool {
    let name =
        if kind == Kind::Plugin { line.plugin.as_ref() } else { (line.kind == kind).then_some(&line.name) };
    name.is_some_and(|name| filter.agents.is_empty() || filter.agents.contains(name))
        && (filter.statuses.is_empty() || filter.statuses.contains(&line.status))
        && filter.session.is_none_or(|start| line.session_id.starts_with(start))
        && filter.origin.is_none_or(|origin| line.origin.as_deref() == Some(origin))
}
