//! Claude Code's transcripts. No other folder knows their format.
//!
//! `meaning` decides what a record means. `collect` folds meanings into the facts that history
//! keeps, and `events` folds the same meanings into the events of a report.

mod api_errors;
pub mod collect;
pub mod compose;
pub mod discover;
pub mod events;
pub mod facts;
pub mod listings;
pub mod meaning;
pub mod names;
pub mod notices;
mod problems;
pub mod record;
pub mod results;
pub mod scan;
pub mod sidecars;
mod startup;
pub mod uses;
