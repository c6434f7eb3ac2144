//! The steps of a review, for `prune`, `show` and the dashboard.

use std::path::Path;

use anyhow::Result;

use super::{Context, console};
use crate::config::project::FolderAccess;
use crate::context::gather::Question;
use crate::history::store::{LockWait, Store};
use crate::inventory::Definition;
use crate::inventory::unreadable::Unreadable;
use crate::model::{Id, Kind};
use crate::output::View;
use crate::prune::Review;
use crate::prune::plan::{Asked, Plan};
use crate::prune::text::{applied, reasons};
use crate::status::next_steps;
use crate::sys::clock::Window;
use crate::sys::text::some_of;
use crate::usage::UsageIndex;
use crate::{context, prune, switches};

/// Says when the review would remove these items again. They are already restored, so this does
/// not wait for a sync, and a failure only loses the hint.
pub fn print_outlook(ids: &[Id], project: Option<&Path>, context: &Context) {
    let outlook = || -> Result<String> {
        let env = context.env(FolderAccess::Projects)?;
        let mut store = Store::open(&context.places, LockWait::None)?;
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

/// The few steps worth taking now.
pub fn next_steps(index: &UsageIndex<'_>, view: View<'_>, context: &Context) -> Result<String> {
    let review = prune::gather::review(index, prune::gather::search(index)?, &Kind::ALL, None)?;
    let setup = switches::gather::setup(index, &Kind::ALL)?;
    let agents = Plan::new(&review, Asked::default(), &setup);
    let everything = Asked { kinds: Some(&Kind::ALL), project: None };
    let all = (index.env.reach == FolderAccess::Projects).then(|| Plan::new(&review, everything, &setup));
    let question = Question { window: &Window::days(30), project: None, cwd: &context.cwd };
    let costs = context::gather::footprint(index, &review, question)?;
    Ok(next_steps::text(&agents, all.as_ref(), &costs, view))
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
