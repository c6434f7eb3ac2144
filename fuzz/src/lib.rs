//! What must hold of each parser for any input. The files in `targets/` hand these checks to libFuzzer.
//!
//! agentctl is a binary, so its modules are included by path, under the names that they have there.

#![allow(dead_code, unused_imports, reason = "the checks use only part of each included module")]

pub mod frontmatter;
pub mod json;
pub mod listings;
pub mod records;
mod scratch;
pub mod settings;

#[path = "../../src/config/mod.rs"]
mod config;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/sys/mod.rs"]
mod sys;

#[path = "../../src/change"]
mod change {
    pub mod json_file;
}

#[path = "../../src/inventory"]
mod inventory {
    pub mod agent_file;
    pub mod frontmatter;
    pub mod skill_file;
}

#[path = "../../src/transcripts"]
mod transcripts {
    pub mod claude;
}

#[path = "../../src/history"]
mod history {
    pub mod copies;
    pub mod join;
}
