//! Runs the real program in a scratch home.
#![cfg(unix)]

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
mod checklist;
mod common;
mod compatibility;
mod conformance;
mod conventions;
mod cost;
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
mod hidden_uses;
mod history;
mod hook;
mod import;
mod index;
mod install;
mod layers;
mod ledger;
mod lint;
mod loading;
mod obstacles;
mod plugin;
mod privacy;
mod properties;
mod prune;
mod reference;
mod report;
mod rescue;
mod runs;
mod schedule;
mod sessions;
mod settings_edits;
mod setups;
mod show;
mod spellings;
mod startup;
mod statusline;
mod stored;
mod summary;
mod switches;
mod traces;
mod tune;
mod uses;
