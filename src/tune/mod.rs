//! `agentctl tune`: what would make the agents in use cheaper, and what earlier changes did. All advice is here.

pub mod check;
pub mod gather;
pub mod json;
pub mod model_text;
pub mod models;
pub mod next_steps;
pub mod overrides;
pub mod profile;
pub mod proposals;
pub mod rank_test;
pub mod replay;
pub mod text;
pub mod tools;

use crate::change::key_edit::KeyEdit;
use crate::sys::clock::Window;

/// A smaller sum is not worth a line of anyone's attention.
pub const WORTH_READING_USD: f64 = 0.25;
/// Advice must also be worth this share of what it is about.
const WORTH_READING_SHARE: f64 = 0.01;

pub fn default_window() -> Window {
    Window::days(30)
}

#[derive(Clone)]
pub struct Proposal {
    pub edit: KeyEdit,
    /// What to do, where agentctl cannot make the edit.
    pub by_hand: Option<String>,
    pub saving_usd: f64,
    /// In each request of a run.
    pub tokens_saved: Option<u64>,
    pub also_affects: Vec<String>,
    /// What the saving rests on.
    pub assumes: String,
    pub risk: &'static str,
}

/// Agents whose tools cannot be judged yet, with how many more runs each needs.
pub type Waiting = Vec<(String, usize)>;

pub struct Findings {
    pub window: Window,
    pub bill_usd: f64,
    /// The largest saving first.
    pub proposals: Vec<Proposal>,
    pub applied: Vec<check::Check>,
    pub waiting: Waiting,
}
