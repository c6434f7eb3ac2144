//! `agentctl status`: the last week, and the few things worth doing now. The features say what those are.

pub mod daily;
pub mod gather;
pub mod json;
pub mod reminder;
pub mod text;

use crate::cost::agent_spend::AgentSpend;
use crate::cost::gather::Account;
use crate::model::next_step::{Concern, NextStep};
use crate::sys::clock::{Millis, Window};

const MOST_STEPS: usize = 5;
pub const MOST_AGENTS: usize = 5;

pub struct Standing<'a> {
    /// Of [`window`], with the one before.
    pub account: Account<'a>,
    /// The time of the newest record. `None` where history is empty.
    pub last_active: Option<Millis>,
    /// All of them, in order.
    steps: Vec<NextStep>,
}

pub fn window() -> Window {
    Window::days(7)
}

impl<'a> Standing<'a> {
    /// What is broken comes first, and then the rest by money.
    pub fn new(account: Account<'a>, last_active: Option<Millis>, mut steps: Vec<NextStep>) -> Self {
        steps.sort_by(|a, b| {
            let urgency = |step: &NextStep| step.concern.min(Concern::Review);
            let saving = |step: &NextStep| step.saving_usd.unwrap_or(0.0);
            urgency(a).cmp(&urgency(b)).then(saving(b).total_cmp(&saving(a))).then(a.concern.cmp(&b.concern))
        });
        Self { account, last_active, steps }
    }

    pub fn next_steps(&self) -> &[NextStep] {
        &self.steps[..self.steps.len().min(MOST_STEPS)]
    }

    /// Those that the screen has no room to explain.
    pub fn later_steps(&self) -> &[NextStep] {
        &self.steps[self.next_steps().len()..]
    }

    /// Those with the most runs first.
    pub fn top_agents(&self) -> Vec<(&str, &AgentSpend)> {
        let mut agents = self.account.spend.agents();
        agents.sort_by_key(|(_, agent)| std::cmp::Reverse(agent.tally.calls));
        agents.truncate(MOST_AGENTS);
        agents
    }
}
