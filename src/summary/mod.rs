//! `agentctl summary`: which agents ran, and which never do.

pub mod gather;
pub mod json;
pub mod overview;
pub mod text;
