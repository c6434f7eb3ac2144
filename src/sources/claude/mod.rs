//! Claude Code's transcripts. No other folder knows their format.
//!
//! `meaning` decides what a record means. `collect` folds meanings into the facts that history
//! keeps, and `events` folds the same meanings into the events of a report.

pub mod collect;
pub mod compose;
pub mod discover;
pub mod events;
pub mod facts;
mod filter;
mod listings;
mod meaning;
mod notices;
pub mod paths;
mod record;
mod results;
pub mod scan;
pub mod sidecars;
mod traces;
pub mod uses;
