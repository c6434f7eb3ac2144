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
    sessions.sort_by_cached_key(|session| {
        let Age { id, began, newest, .. } = age(session);
        (began.is_none(), began, newest, id.to_owned())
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

    #[test]
    fn a_mark_outranks_the_times() {
        let session =
            |id, newest, origins: &[&str]| (id, newest, origins.iter().map(|id| id.to_string()).collect());
        let mut all: Vec<(&str, Millis, BTreeSet<String>)> = vec![
            session("twig", 1, &["branch"]),
            session("branch", 2, &["trunk"]),
            session("fork", 3, &[]),
            session("trunk", 4, &[]),
        ];
        originals_first(&mut all, |(id, newest, origins)| Age {
            id,
            began: Some(0),
            newest: Some(*newest),
            origins,
        });
        assert_eq!(all.iter().map(|(id, ..)| *id).collect::<Vec<_>>(), ["trunk", "branch", "twig", "fork"]);
    }
}
