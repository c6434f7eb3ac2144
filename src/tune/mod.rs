//! `agentctl tune`: what would make the agents in use cheaper, and what earlier changes did. All advice is here.
//!
//! `observed` sums up the window's requests. `proposals` works out from that what would save money, and
//! `obstacles` decides whether agentctl knows enough to make each edit itself. `gather` calls them in turn.

mod check;
pub mod findings;
pub mod gather;
pub mod json;
mod linked_files;
pub mod model_text;
pub mod models;
pub mod next_steps;
mod observed;
mod obstacles;
pub mod profile;
mod proposals;
mod provider;
mod replay;
mod settings;
mod significance;
pub mod text;
mod tool_proposals;
mod tools;

use crate::sys::clock::Window;

/// A smaller sum is not worth a line of anyone's attention.
pub const WORTH_READING_USD: f64 = 0.25;
/// Advice must also be worth this share of what it is about.
const WORTH_READING_SHARE: f64 = 0.01;

pub fn default_window() -> Window {
    Window::days(30)
}
