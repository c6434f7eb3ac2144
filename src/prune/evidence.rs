//! What is known about one definition, whatever its kind.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::config::PruneLimits;
use crate::config::keep::Kept;
use crate::history::tally::Tally;
use crate::inventory::mentions::Mention;
use crate::inventory::{Definition, Key};
use crate::model::Id;
use crate::sys::clock::{DAY, Millis};
use crate::usage::uses::Sign;

/// A pause between sessions counts for at most a weekend. The rest is treated as time away.
const LONGEST_PAUSE: Millis = 3 * DAY;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub last_used: Option<Millis>,
    pub last_trace: Option<(Millis, Sign)>,
    /// Sessions before this time prove nothing, since others may have expired unread.
    pub unread_until: Option<Millis>,
    /// The newest sessions that should have listed it did not.
    pub is_unlisted: bool,
    /// Over the `hold_days`.
    pub recent: Tally,
    pub available: Availability,
    pub available_since_use: Availability,
    /// It would have been idle for long enough, if no transcript had referred to it.
    pub is_idle_but_for_its_name: bool,
    /// An estimate of what it adds to each session that loads it.
    pub context_tokens: u64,
    /// Since its last use, a session has listed this skill without its description.
    pub was_bare: bool,
    /// A server that failed to start in the newest session that tried it.
    pub is_failing: bool,
    /// By the root of each project that had it available. Empty until `gather::add_projects`.
    pub by_project: BTreeMap<PathBuf, InProject>,
    pub kept: Option<Kept>,
    /// Mentions in files that are being kept.
    pub mentions: Vec<Mention>,
    /// Items that name it or may call it, and that can be removed themselves.
    pub idle_callers: Vec<Dependent>,
    /// Kept items whose frontmatter or manifest depends on it.
    pub staying_callers: Vec<Dependent>,
    /// Symlinks in other folders that its removal would leave dangling.
    pub links: Vec<PathBuf>,
    /// A Claude folder that loads the same file, and whose transcripts are not read.
    pub shared_with: Option<PathBuf>,
    /// For a plugin: a part of it that is kept, or that something outside it needs.
    pub staying_part: Option<Id>,
    /// A file that might show that it is used or needed.
    pub unreadable: Option<PathBuf>,
}

/// The sessions in which something could have been used, and the days of work that they span.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Availability {
    pub sessions: u32,
    pub days: u32,
}

#[derive(Clone, Debug, Default)]
pub struct InProject {
    pub last_used: Option<Millis>,
    pub last_trace: Option<(Millis, Sign)>,
    pub available: Availability,
    pub available_since_use: Availability,
    pub is_idle_but_for_its_name: bool,
}

#[derive(Clone, Debug)]
pub struct Dependent {
    pub key: Key,
    pub plugin: Option<String>,
    /// `None` where its frontmatter or manifest asks for the item.
    pub mention: Option<Mention>,
}

impl Dependent {
    pub fn new(caller: &Definition, mention: Option<Mention>) -> Self {
        Self { key: caller.key.clone(), plugin: caller.source.plugin.clone(), mention }
    }
}

impl Evidence {
    /// How much longer it must be available, unused, before it can be called idle.
    pub fn missing_availability(&self, limits: PruneLimits) -> Availability {
        Availability {
            days: limits.min_days.saturating_sub(self.available_since_use.days),
            sessions: limits.min_sessions.saturating_sub(self.available_since_use.sessions),
        }
    }

    /// Its last use or other trace.
    pub fn last_seen(&self) -> Option<Millis> {
        self.last_used.max(self.last_trace.as_ref().map(|(ts, _)| *ts))
    }
}

impl Availability {
    pub fn is_enough(self, limits: PruneLimits) -> bool {
        self.days >= limits.min_days && self.sessions >= limits.min_sessions
    }

    /// The times must be sorted.
    pub fn from_sessions(sessions: &[Millis]) -> Self {
        // A first or last session that is far from all others may just have a wrong date.
        let mut trusted = sessions;
        if let [first, second, ..] = trusted
            && second.saturating_sub(*first) > LONGEST_PAUSE
        {
            trusted = &trusted[1..];
        }
        if let [.., last_but_one, last] = trusted
            && last.saturating_sub(*last_but_one) > LONGEST_PAUSE
        {
            trusted = &trusted[..trusted.len() - 1];
        }
        let pauses = trusted.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let worked: Millis = pauses.map(|pause| pause.min(LONGEST_PAUSE)).sum();
        Self { sessions: sessions.len() as u32, days: (worked / DAY) as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(days: &[i64]) -> (u32, u32) {
        let available = Availability::from_sessions(&days.iter().map(|day| day * DAY).collect::<Vec<_>>());
        (available.days, available.sessions)
    }

    #[test]
    fn only_days_of_work_count() {
        assert_eq!(span(&[1, 2, 4, 7]), (6, 4));
        assert_eq!(span(&[-9000, 1, 2, 3, 9000]), (2, 5), "stray dates");
        assert_eq!(span(&[1, 2, 60, 61]), (5, 4), "a holiday");
    }
}
