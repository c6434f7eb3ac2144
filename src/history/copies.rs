//! The one rule for which of several related sessions is the original, and which are its forks and branches.

use std::collections::{BTreeSet, HashMap, HashSet};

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
    let known: HashSet<String> = sessions.iter().map(|session| age(session).id.into()).collect();
    sessions.sort_by_cached_key(|session| {
        let Age { id, began, newest, origins } = age(session);
        // A branch of a branch that history never saw names none of its relatives, but is still no original.
        let is_copy_of_unknown = !origins.is_empty() && !origins.iter().any(|origin| known.contains(origin));
        (began.is_none(), began, is_copy_of_unknown, newest, id.to_owned())
    });
    let ages: Vec<Age> = sessions.iter().map(&age).collect();
    let mut places: HashMap<String, usize> = HashMap::new();
    let mut visited = HashSet::new();
    // Each session takes its place after those that it names, which are brought forward where they came later.
    let mut waiting: Vec<&Age> = ages.iter().rev().collect();
    while let Some(session) = waiting.pop() {
        if visited.insert(session.id) {
            waiting.push(session);
            let is_unseen_origin =
                |other: &&Age| session.origins.contains(other.id) && !visited.contains(other.id);
            waiting.extend(ages.iter().rev().filter(is_unseen_origin));
        } else {
            let next = places.len();
            places.entry(session.id.into()).or_insert(next);
        }
    }
    sessions.sort_by_cached_key(|session| places[age(session).id]);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each session has its id, the time of its newest record, and its origins. All began at the same time.
    fn order<'a>(sessions: &[(&'a str, Millis, &[&str])]) -> Vec<&'a str> {
        let mut all: Vec<(&str, Millis, BTreeSet<String>)> = Vec::new();
        for (id, newest, origins) in sessions {
            all.push((id, *newest, origins.iter().map(|id| id.to_string()).collect()));
        }
        originals_first(&mut all, |(id, newest, origins)| Age {
            id,
            began: Some(0),
            newest: Some(*newest),
            origins,
        });
        all.into_iter().map(|(id, ..)| id).collect()
    }

    #[test]
    fn a_mark_outranks_the_times() {
        assert_eq!(
            order(&[
                ("twig", 1, &["branch"]),
                ("branch", 2, &["trunk"]),
                ("fork", 3, &[]),
                ("trunk", 4, &[])
            ]),
            ["trunk", "branch", "twig", "fork"]
        );
    }

    #[test]
    fn a_copy_of_a_session_that_was_never_seen_is_no_original() {
        assert_eq!(order(&[("twig", 1, &["branch"]), ("trunk", 4, &[])]), ["trunk", "twig"]);
    }
}
