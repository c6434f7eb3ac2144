//! `agentctl dashboard`: one HTML page.

pub mod breakdown;
pub mod charts;
pub mod context_chart;
pub mod opening;
pub mod page;
pub mod removed;
