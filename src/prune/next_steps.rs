//! What `status` says of the review: files that do not load, servers that fail, and what can go.

use super::plan::{Effect, Plan};
use super::{Item, Review};
use crate::config::places::Places;
use crate::inventory::{Definition, Scope, State};
use crate::model::Kind;
use crate::model::next_step::{Concern, NextStep};
use crate::output::units;
use crate::sys::shell;
use crate::sys::text::{counted, some_of};

const NAMES_SHOWN: usize = 2;

/// A plugin's file is not the user's to mend, and notes among the agents are no fault.
pub fn broken_files(review: &Review<'_>, places: &Places) -> Option<NextStep> {
    let mut broken: Vec<&Definition> = review.items.iter().map(|item| item.definition).collect();
    broken.retain(|definition| {
        matches!(&definition.state, State::Broken(flaw) if flaw.rule != "not-an-agent")
            && definition.source.plugin.is_none()
    });
    if broken.is_empty() {
        return None;
    }
    let names = some_of(broken.iter().map(|definition| definition.name()), NAMES_SHOWN);
    let message = format!("Claude Code cannot load {}: {names}.", counted(broken.len(), "file"));
    // A plain `lint` would not look into another project.
    let mut words = String::from("lint");
    if broken.iter().any(|definition| definition.source.scope != Scope::User) {
        for definition in broken.iter().take(NAMES_SHOWN) {
            words += &format!(" {}", places.for_shell(definition.path()));
        }
    }
    let paths = broken.iter().map(|definition| definition.path().display());
    Some(NextStep::new(Concern::BrokenFile, message, places.command(&words)).about(paths))
}

pub fn failing_servers(review: &Review<'_>, places: &Places) -> Option<NextStep> {
    let failing =
        review.items.iter().filter(|item| item.evidence.is_failing && !item.definition.is_disabled());
    let names: Vec<&str> = failing.map(|item| item.definition.name()).collect();
    let message =
        format!("{} did not start: {}.", counted(names.len(), "MCP server"), some_of(&names, NAMES_SHOWN));
    let command = places.command(&shell::with_name("show", names.first()?, "--kind mcp"));
    Some(NextStep::new(Concern::FailingHookOrServer, message, command).about(names))
}

/// `cost_of` gives what an item has cost in context in the last 30 days.
pub fn removal(plan: &Plan<'_>, cost_of: impl Fn(&Item<'_>) -> f64, places: &Places) -> Option<NextStep> {
    let ready = plan.taken_by_yes();
    if ready.is_empty() {
        return None;
    }
    let are_agents = ready.iter().all(|candidate| candidate.id().kind == Kind::Agent);
    let mut message =
        format!("{} can go", counted(ready.len(), if are_agents { "unused agent" } else { "unused item" }));
    let tokens = Effect::of_removing(&ready).tokens_everywhere;
    if tokens > 0 {
        message += &format!(": about {} tokens less in every session", units::count(Some(tokens)));
    }
    let usd = ready.iter().flat_map(|candidate| &candidate.items).map(|item| cost_of(item)).sum();
    let command = places.command(if plan.asked.is_plain() { "prune" } else { "prune --kind all" });
    let names = ready.iter().map(|candidate| &candidate.id().name);
    Some(NextStep::new(Concern::Review, message + ".", command).saving(usd).about(names))
}
