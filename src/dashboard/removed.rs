//! The dashboard's part on what was archived or switched off.

use std::cmp::Reverse;

use maud::{Markup, html};

use crate::change::archive::Archived;
use crate::model::Kind;
use crate::output::html::{cell, number};
use crate::output::{html, units};
use crate::switches::proof::Proof;
use crate::switches::text::proof_word;
use crate::sys::clock;
use crate::sys::clock::Millis;

const MOST_ROWS: usize = 300;
const ARCHIVED: &str = "archived";

pub struct TakenOut {
    name: String,
    kind: Kind,
    how: String,
    pub project: Option<String>,
    since: Millis,
    /// The agents that were removed with it.
    agents: Vec<String>,
    pub tokens: u64,
}

impl TakenOut {
    /// What happened to an agent, if it was removed with this item.
    pub fn state_of(&self, agent: &str) -> Option<&'static str> {
        let state = if self.how == ARCHIVED { ARCHIVED } else { "plugin off" };
        self.agents.iter().any(|name| name == agent).then_some(state)
    }
}

/// The largest first. Each archived agent comes with its size in tokens.
pub fn list(archived: &[(Archived, u64)], proofs: &[Proof], user_agents: &str) -> Vec<TakenOut> {
    let mut all = Vec::new();
    for (entry, tokens) in archived {
        let folder = &entry.manifest.folder;
        all.push(TakenOut {
            name: entry.manifest.name.clone(),
            kind: Kind::Agent,
            how: ARCHIVED.into(),
            agents: vec![entry.manifest.name.clone()],
            project: (folder != user_agents).then(|| folder.trim_end_matches("/.claude/agents").into()),
            since: entry.manifest.archived_at,
            tokens: *tokens,
        });
    }
    for Proof { switch, confirmed, tokens_saved, .. } in proofs {
        let proof = if confirmed.is_none() { "no proof yet" } else { proof_word(*confirmed) };
        all.push(TakenOut {
            name: switch.name.clone(),
            kind: switch.kind,
            how: format!("switched off; {proof}"),
            project: switch.project.clone(),
            since: switch.since,
            agents: switch
                .parts
                .iter()
                .filter(|part| part.kind == Kind::Agent)
                .map(|part| part.name.clone())
                .collect(),
            tokens: *tokens_saved,
        });
    }
    all.sort_by_key(|entry| Reverse(entry.tokens));
    all
}

pub fn saving_everywhere(all: &[TakenOut]) -> String {
    let tokens = all.iter().filter(|entry| entry.project.is_none()).map(|entry| entry.tokens).sum();
    format!("saves about {} tokens a session", units::count(Some(tokens)))
}

fn saving(all: &[TakenOut]) -> String {
    let everywhere = saving_everywhere(all);
    match all.iter().filter(|entry| entry.project.is_some()).map(|entry| entry.tokens).sum() {
        0 => everywhere,
        local => format!("{everywhere}, {} more in some projects", units::count(Some(local))),
    }
}

pub fn section(all: &[TakenOut], project_label: impl Fn(&str) -> String) -> Markup {
    let rows = html! {
        @for entry in all.iter().take(MOST_ROWS) {
            tr {
                (cell(&entry.name))
                td { (entry.kind.noun()) }
                td { (entry.how) }
                (cell(&entry.project.as_deref().map_or("everywhere".into(), &project_label)))
                td { (clock::local_date(entry.since)) }
                (number(Some(entry.tokens as f64), &units::count(Some(entry.tokens))))
            }
        }
    };
    html! {
        section {
            h2 { "Archived or switched off " span.note { (saving(all)) } }
            (html::sortable(&["Name", "Kind", "State", "Where", "Since", ">Tokens saved"], rows))
            @if all.len() > MOST_ROWS { p.note { "The largest " (MOST_ROWS) " of " (all.len()) "." } }
            p.note { code { "agentctl restore NAME" } " or " code { "agentctl enable NAME" } " brings one back." }
        }
    }
}
