//! `agentctl log`: runs and uses, a line each.

pub mod gather;
pub mod text;
