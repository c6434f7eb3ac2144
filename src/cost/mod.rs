//! `agentctl cost`: where the money went.

pub mod agent_spend;
mod billing;
mod cache;
mod charges;
pub mod gather;
pub mod json;
pub mod limit_text;
pub mod limits;
mod movement;
pub mod next_steps;
pub mod overview;
pub mod remarks;
pub mod sessions;
pub mod spend;
pub mod text;
pub mod totals;
