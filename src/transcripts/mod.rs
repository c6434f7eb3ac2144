//! Logs that others write, read as events and facts.

pub mod claude;
pub mod dsh;
