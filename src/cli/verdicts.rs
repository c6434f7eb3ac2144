//! The steps of a review, for `prune`, `show` and the dashboard.

use std::path::Path;

use anyhow::Result;

use super::{Context, console};
use crate::config::project::FolderAccess;
use crate::history::store::LockWait;
use crate::inventory::Definition;
use crate::inventory::unreadable::Unreadable;
use crate::model::{Id, Kind};
use crate::prune;
use crate::prune::Review;
use crate::prune::text::{applied, reasons};
use crate::sys::text::some_of;
use crate::usage::UsageIndex;

/// Says when the review would remove these items again. They are already restored, so this does
/// not wait for a sync, and a failure only loses the hint.
pub fn print_outlook(ids: &[Id], project: Option<&Path>, context: &Context) {
    let outlook = || -> Result<String> {
        let env = context.env(FolderAccess::Projects)?;
        let mut store = context.open_store(LockWait::None)?;
        store.unlock();
        let loaded = context.load_with(store, env, project)?;
        let index = &loaded.index()?;
        let named: Vec<_> = ids.iter().flat_map(|id| index.inventory.named(id)).collect();
        let mut review =
            prune::gather::review(index, prune::gather::search(index)?, &Kind::ALL, Some(&named))?;
        if let Some(root) = project {
            prune::gather::narrow(index, &mut review, root)?;
        }
        Ok(applied::outlook(&review, context.view().plain()))
    };
    if !ids.is_empty() && context.places.database().exists() {
        console::note(&outlook().unwrap_or_default());
    }
}

pub fn review_of<'a>(
    index: &'a UsageIndex<'_>,
    kinds: &[Kind],
    named: Option<&[&Definition]>,
    context: &Context,
) -> Result<Review<'a>> {
    let review = quiet_review_of(index, kinds, named, context)?;
    warn_of(&review.unreadable, context);
    if !review.unmatched_keeps.is_empty() && named.is_none() && index.env.reach == FolderAccess::Projects {
        let file = context.view().path(context.places.keep_list());
        console::warning(&format!(
            "{file} keeps {}, which matches nothing",
            some_of(&review.unmatched_keeps, 8)
        ));
    }
    Ok(review)
}

/// Leaves it to the caller to say what could not be read.
pub fn quiet_review_of<'a>(
    index: &'a UsageIndex<'_>,
    kinds: &[Kind],
    named: Option<&[&Definition]>,
    context: &Context,
) -> Result<Review<'a>> {
    let search = prune::gather::search(index)?;
    if !context.no_sync {
        prune::gather::remember(index, &search)?;
    }
    prune::gather::review(index, search, kinds, named)
}

pub fn warn_of(unreadable: &[Unreadable], context: &Context) {
    for line in reasons::unreadable(unreadable, context.view()) {
        console::warning(&format!("evidence is missing: {line}"));
    }
}
