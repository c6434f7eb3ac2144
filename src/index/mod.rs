//! `agentctl index` and `lint`.

pub mod lint_text;
pub mod page;
