//! The steps of a review, for `prune`, `show` and the dashboard.

use std::path::Path;

use anyhow::Result;

use super::{Context, output};
use crate::config::project::Reach;
use crate::inventory::Definition;
use crate::inventory::unreadable::Unreadable;
use crate::model::{Id, Kind};
use crate::render::{self, View, reasons};
use crate::review::Review;
use crate::review::gather;
use crate::review::gather::Question;
use crate::review::plan::{Asked, Plan};
use crate::store::{LockWait, Store};
use crate::sys::clock::Window;
use crate::sys::text::some_of;
use crate::usage::index::UsageIndex;

/// Says when the review would take these again. They are back whatever happens here, so it waits for
/// no sync, and a failure only costs the hint.
pub fn tell_outlook(ids: &[Id], project: Option<&Path>, context: &Context) {
    let outlook = || -> Result<String> {
        let env = context.env(Reach::Projects)?;
        let mut store = Store::open(&context.places, LockWait::None)?;
        store.unlock();
        let loaded = context.load_with(store, env, project)?;
        let index = &loaded.index()?;
        let named: Vec<_> = ids.iter().flat_map(|id| index.inventory.named(id)).collect();
        let mut review = gather::review(index, gather::search(index)?, &Kind::ALL, Some(&named))?;
        if let Some(root) = project {
            gather::narrow(index, &mut review, root)?;
        }
        Ok(render::applied::outlook(&review, context.view().plain()))
    };
    if !ids.is_empty() && context.places.database().exists() {
        output::note(&outlook().unwrap_or_default());
    }
}

/// The few things worth doing now.
pub fn next_steps(index: &UsageIndex<'_>, view: View<'_>, context: &Context) -> Result<String> {
    let review = gather::review(index, gather::search(index)?, &Kind::ALL, None)?;
    let setup = gather::setup(index, &Kind::ALL)?;
    let agents = Plan::new(&review, Asked::default(), &setup);
    let everything = Asked { kinds: Some(&Kind::ALL), project: None };
    let all = (index.env.reach == Reach::Projects).then(|| Plan::new(&review, everything, &setup));
    let question = Question { window: &Window::days(30), project: None, cwd: &context.cwd };
    let footprint = gather::footprint(index, &review, question)?;
    Ok(render::next_steps::text(&agents, all.as_ref(), &footprint, view))
}

pub fn review_of<'a>(
    index: &'a UsageIndex<'_>,
    kinds: &[Kind],
    named: Option<&[&Definition]>,
    context: &Context,
) -> Result<Review<'a>> {
    let review = quiet_review_of(index, kinds, named, context)?;
    warn_of(&review.unreadable, context);
    if !review.unmatched_keeps.is_empty() && named.is_none() && index.env.reach == Reach::Projects {
        let file = context.view().path(context.places.keep_list());
        output::warning(&format!(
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
    let search = gather::search(index)?;
    if !context.no_sync {
        gather::remember(index, &search)?;
    }
    gather::review(index, search, kinds, named)
}

pub fn warn_of(unreadable: &[Unreadable], context: &Context) {
    for line in reasons::unreadable(unreadable, context.view()) {
        output::warning(&format!("evidence is missing: {line}"));
    }
}
