//! The one rule for which of several related sessions is the original, and which are its forks and branches.

use std::collections::{BTreeSet, HashMap};

use crate::sys::clock::Millis;

/// What tells a session from its copies.
pub struct Age<'a> {
    pub id: &'a str,
    pub began: Option<Millis>,
    pub newest: Option<Millis>,
    /// The sessions that its own records say they were copied from.
    pub origins: &'a BTreeSet<String>,
}

/// Sorts related sessions so that each comes before its copies.
///
/// A copy's own mark decides. Older clients leave none, and their copies begin later or, where they keep the
/// original's times, are the ones that go on.
pub fn originals_first<T>(sessions: &mut [T], age: impl Fn(&T) -> Age<'_>) {
    if sessions.len() < 2 {
        return;
    }
    // How many times over each is a copy. No chain is longer than the list, so marks that form a circle end too.
    let mut generations: HashMap<String, usize> = HashMap::new();
    for _ in 0..sessions.len() {
        let mut has_changed = false;
        for Age { id, origins, .. } in sessions.iter().map(&age) {
            let of_origins = origins.iter().map(|origin| generations.get(origin).copied().unwrap_or(0) + 1);
            if let Some(generation) = of_origins.max() {
                has_changed |= generations.insert(id.into(), generation) != Some(generation);
            }
        }
        if !has_changed {
            break;
        }
    }
    sessions.sort_by_cached_key(|session| {
        let Age { id, began, newest, .. } = age(session);
        (began.is_none(), generations.get(id).copied().unwrap_or(0), began, newest, id.to_owned())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_outranks_the_times() {
        let session =
            |id, newest, origins: &[&str]| (id, newest, origins.iter().map(|id| id.to_string()).collect());
        let mut all: Vec<(&str, Millis, BTreeSet<String>)> =
            vec![session("twig", 1, &["branch"]), session("branch", 2, &["trunk"]), session("trunk", 3, &[])];
        originals_first(&mut all, |(id, newest, origins)| Age {
            id,
            began: Some(0),
            newest: Some(*newest),
            origins,
        });
        assert_eq!(all.iter().map(|(id, ..)| *id).collect::<Vec<_>>(), ["trunk", "branch", "twig"]);
    }
}
