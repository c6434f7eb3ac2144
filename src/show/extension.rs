//! One skill, command, MCP server or plugin.

use super::agent::{MARGIN, verdict};
use super::obstacles::Obstacle;
use super::{agent, obstacle_text};
use crate::config::PruneLimits;
use crate::context;
use crate::context::rows::{ContextCosts, LoadState, Row};
use crate::model::Kind;
use crate::model::uses::Use;
use crate::output::table::{Column, table};
use crate::output::{BOLD, View, units};
use crate::sys::text::{counted, description_line, one_line, some_of};
use crate::tune::profile;

const MOST_PARTS: usize = 15;

pub struct ExtensionDetails<'a> {
    pub row: &'a Row<'a>,
    /// Over all of history.
    pub footprint: &'a ContextCosts<'a>,
    /// Refusals too.
    pub uses: Vec<Use>,
    pub obstacles: Vec<Obstacle>,
    pub limits: PruneLimits,
}

impl<'a> ExtensionDetails<'a> {
    /// None but for a plugin.
    pub fn parts(&self) -> impl Iterator<Item = &'a Row<'a>> {
        let plugin = self.row.plugin().filter(|_| self.row.id.kind == Kind::Plugin);
        let all = self.footprint.rows.iter();
        all.filter(move |row| plugin.is_some() && row.plugin() == plugin && row.id.kind != Kind::Plugin)
    }
}

pub fn text(shown: &ExtensionDetails<'_>, view: View<'_>) -> String {
    let row = shown.row;
    let field = |label: &str, text: &str| {
        if text.is_empty() { String::new() } else { agent::field(label, text, view) }
    };
    let mut out = format!("{} ({})\n", view.paint(BOLD, &one_line(&row.id.name)), row.id.kind.noun());
    let defined = match row.definition() {
        Some(definition) => format!("{} ({} scope)", view.path(definition.path()), row.scope()),
        None if row.is_bundled() => "built into Claude Code".into(),
        None => "in no folder that agentctl knows".into(),
    };
    out += &field("defined", &defined);
    let description = row.definition().and_then(|definition| definition.description()).unwrap_or_default();
    out += &field("says", &description_line(description, 400));
    out += &field("context", &context(shown));
    out += &field("uses", &uses(shown, view));
    let counted_uses = || shown.uses.iter().filter(|line| line.counts());
    out += &field("how", &ranked(counted_uses().map(|line| line.how.into_str())));
    out += &field(
        "tools used",
        &ranked(counted_uses().filter_map(|line| line.tool.as_deref()?.rsplit("__").next())),
    );
    out += &field("idle in", &some_of(row.idle_in.iter().map(|project| view.path(project)), 5));
    out += &parts(shown, view);
    if let Some(item) = row.item {
        out += &verdict(item, shown.limits, view);
    }
    out + &obstacle_text::text(&shown.obstacles, MARGIN, view)
}

fn context(shown: &ExtensionDetails<'_>) -> String {
    let row = shown.row;
    let mut text = match row.state {
        LoadState::On if row.id.kind == Kind::Mcp && row.sent.is_none() => {
            "no session has recorded it".into()
        }
        LoadState::On => format!("an estimated {} tokens in each session that loads it", row.context_tokens),
        state => format!("none while it is {}", state.into_str()),
    };
    if row.carrying_usd > 0.0 {
        text += &format!("; {} so far", context::text::cost(row.carrying_usd, shown.footprint));
    }
    text
}

fn uses(shown: &ExtensionDetails<'_>, view: View<'_>) -> String {
    let last = units::ago(shown.row.last_used, view.now);
    let mut text = match (shown.row.uses, shown.row.last_used) {
        (0, None) => "none in history".into(),
        (0, Some(_)) => format!("none in history, but Claude Code counted one {last}"),
        (count, _) => format!("{count}, the last {last}"),
    };
    let refusals = shown.uses.iter().filter(|line| !line.counts()).count();
    if refusals > 0 {
        text += &format!("; {} besides", counted(refusals, "refusal"));
    }
    text
}

fn ranked<'a>(words: impl Iterator<Item = &'a str>) -> String {
    agent::counts(&profile::ranked(words.map(|word| (word, 1))))
}

fn parts(shown: &ExtensionDetails<'_>, view: View<'_>) -> String {
    let mut parts: Vec<&Row> = shown.parts().collect();
    if parts.is_empty() {
        return String::new();
    }
    parts.sort_by_key(|part| std::cmp::Reverse(part.uses));
    let columns =
        [Column::Name("part"), Column::Left("kind"), Column::Right("uses"), Column::Right("tokens")];
    let cells = |part: &&Row<'_>| {
        let tokens = units::count(Some(part.context_tokens));
        vec![part.id.name.clone(), part.id.kind.into_str().into(), part.uses.to_string(), tokens]
    };
    let mut out = "\n".to_owned() + &table(view, 2, &columns, parts.iter().take(MOST_PARTS).map(cells));
    if parts.len() > MOST_PARTS {
        out += &format!("  and {} more, listed by --json\n", parts.len() - MOST_PARTS);
    }
    out
}
