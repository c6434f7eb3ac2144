//! `agentctl context`: what each item adds to every session, and whether it is used.

pub mod gather;
pub mod hooks;
pub mod json;
pub mod listing_cost;
pub mod next_steps;
pub mod rows;
pub mod startup;
pub mod text;
