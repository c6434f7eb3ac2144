//! `agentctl cost`: where the money went.

pub mod advice;
mod billing;
pub mod gather;
pub mod json;
pub mod overview;
pub mod run_cost;
pub mod spend;
pub mod text;
