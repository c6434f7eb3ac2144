//! Switches for built-in tools, which are known only from what sessions were sent.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::setup::{Order, Setup};
use crate::history::store::Store;
use crate::inventory::names;
use crate::model::{Actor, Id, Kind};
use crate::sys::fault::fault;

/// A tool that is off is in none of the newest sessions, so look further back.
const MOST_SESSIONS: usize = 200;
const CANNOT_BE_DENIED: &str = "EndConversation";
/// Without it, every deferred tool is sent whole.
pub const LOADS_TOOLS: &str = "ToolSearch";

pub fn is_worth_switching_off(tool: &str) -> bool {
    ![CANNOT_BE_DENIED, LOADS_TOOLS].contains(&tool)
}

/// The size of each tool, in the newest session that had it.
pub fn known_sizes(store: &Store) -> Result<BTreeMap<String, usize>> {
    let mut sizes = BTreeMap::new();
    for session in store.sessions_with_snapshots(MOST_SESSIONS)?.iter().rev() {
        sizes.extend(store.opening(session, &Actor::Main)?.unwrap_or_default().tools);
    }
    Ok(sizes)
}

/// Only a name that a session had is written, since anything else in `permissions.deny` is a rule.
pub fn order(
    name: &str,
    project: Option<&Path>,
    sizes: &BTreeMap<String, usize>,
    setup: &Setup<'_>,
) -> Result<Order<'static>> {
    let Some(bytes) = sizes.get(name) else {
        let hint = match names::nearest(name, sizes.keys().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if sizes.is_empty() => {
                "no session has recorded its tools; upgrade Claude Code and run one".into()
            }
            None => "`agentctl context --all` lists them".into(),
        };
        return Err(fault(format!("no recent session had a built-in tool named `{name}`"), hint));
    };
    if name == CANNOT_BE_DENIED {
        return Err(fault(format!("Claude Code has no switch for `{name}`"), "nothing was changed"));
    }
    let mut order = setup.order(&Id::new(Kind::Tool, name), project, Vec::new())?;
    order.switch.tokens = if name == LOADS_TOOLS { 0 } else { setup.inventory.scale.tokens(*bytes) };
    Ok(order)
}
