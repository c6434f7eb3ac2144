//! `agentctl cost`: where the money went.

pub mod advice;
pub mod gather;
pub mod json;
pub mod run_cost;
pub mod spend;
pub mod text;
