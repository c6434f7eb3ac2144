//! Runs the real program in a scratch home.
//!
//! A test is for Unix alone if it needs links, modes, a terminal, `sh`, git or a stand-in for a scheduler.
#![cfg_attr(windows, allow(dead_code, unused_imports))]

#[path = "../support/mod.rs"]
mod support;

/// Where the transcript writer looks for the clock.
mod sys {
    pub use crate::support::clock;
}

mod agents;
mod archive;
mod bill;
mod catalog;
mod causes;
mod changes;
#[cfg(unix)]
mod checklist;
mod common;
mod compatibility;
mod conformance;
mod conventions;
mod cost;
mod daily;
mod damage;
mod dashboard;
mod doctor;
mod doubt;
mod dsh;
mod durability;
mod endings;
mod evidence;
mod export;
mod extensions;
mod failures;
mod footprint;
mod guard;
mod guides;
mod hidden_uses;
mod history;
mod hook;
mod import;
mod index;
mod install;
mod layers;
mod ledger;
mod limits;
mod lint;
mod loading;
mod masking;
mod names;
mod obstacles;
mod one_bill;
#[cfg(unix)]
mod plugin;
mod pointers;
mod privacy;
mod problems;
mod properties;
mod prune;
mod reference;
mod report;
mod rescue;
mod runs;
mod schedule;
#[cfg(unix)]
mod scheduler_answers;
mod sessions;
mod settings_edits;
mod setups;
mod show;
mod spellings;
mod startup;
mod status;
mod statusline;
mod stored;
mod summary;
mod switches;
#[cfg(unix)]
mod terminal;
mod traces;
mod tune;
mod tune_obstacles;
mod undo;
mod uses;
#[cfg(windows)]
mod windows;
