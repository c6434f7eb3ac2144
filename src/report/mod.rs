//! `agentctl report` and `sessions`: what went wrong in a session.

pub mod bill;
pub mod cache;
pub mod files;
pub mod fold;
pub mod otlp;
pub mod quote;
pub mod ranking;
pub mod read;
pub mod rules;
pub mod sessions;
pub mod summary;
pub mod trace;
