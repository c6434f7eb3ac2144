//! Suggested next steps, shown after the first summary and the daily one.

use crate::context::rows::ContextCosts;
use crate::output::{BOLD, View, units};
use crate::prune::plan::{Effect, Plan};
use crate::prune::text::lead::actions;
use crate::prune::verdict::Verdict;
use crate::sys::text::{counted, some_of, wrap};

/// Idle context below this is not worth a line.
const NOTABLE_TOKENS: u64 = 100;

/// `agents` is the plan of a plain `prune`, and `all` that of `--kind all`, where projects can be read.
/// The lines are numbered, since people grep the summary for those that start with a dash.
pub fn text(agents: &Plan<'_>, all: Option<&Plan<'_>>, costs: &ContextCosts<'_>, view: View<'_>) -> String {
    let mut steps = Vec::new();
    let broken = agents.shown.iter().filter(|item| item.verdict() == Verdict::Broken);
    let broken: Vec<&str> = broken.map(|item| item.definition.name()).collect();
    if !broken.is_empty() {
        let count = counted(broken.len(), "agent file");
        steps.push((format!("Fix {count} that Claude Code skips: {}.", some_of(broken, 3)), "lint"));
    }

    let load = costs.load(None);
    let (topic, tokens) = if costs.sessions > 0 {
        ("what is idle", load.idle_tokens)
    } else {
        ("what fills the context", load.tokens)
    };
    if tokens >= NOTABLE_TOKENS {
        let tokens = units::count(Some(tokens));
        steps.push((format!("See {topic}: an estimated {tokens} tokens in each session."), "context"));
    }

    let (plan, command) = match all.filter(|all| Effect::of(&all.taken_by_yes()).switched > 0) {
        Some(all) => (all, "prune --kind all"),
        None => (agents, "prune"),
    };
    let ready = plan.taken_by_yes();
    if !ready.is_empty() {
        steps.push((format!("Run the review. It {}.", actions(&ready, plan.asked)), command));
    }

    if steps.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{}\n", view.paint(BOLD, "Worth doing now:"));
    for (at, (text, command)) in steps.iter().enumerate() {
        out += &wrap(text, &format!("  {}. ", at + 1), "     ", view.width);
        out += &format!("       agentctl {command}\n");
    }
    out
}
