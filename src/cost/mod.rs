//! `agentctl cost`: where the money went.

mod billing;
mod cache;
mod charges;
pub mod gather;
pub mod json;
pub mod next_steps;
pub mod overview;
pub mod spend;
pub mod text;
