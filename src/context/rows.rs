//! The context cost of each item, and whether it is used.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::listing_cost::Sent;
use crate::inventory::{Definition, is_bundled};
use crate::model::listing::TokenScale;
use crate::model::{Id, Kind};
use crate::prune::Item;
use crate::prune::reason::Verdict;
use crate::sys::clock::{Millis, Window};

/// Past this, Claude Code warns that agents' descriptions hurt performance.
pub const AGENT_LIMIT: u64 = 15_000;
/// The skill listing's budget in a window of 200,000 tokens.
pub const USUAL_SKILL_BUDGET: u64 = 2000;

pub struct ContextCosts<'a> {
    pub window: Window,
    /// The largest idle cost first.
    pub rows: Vec<Row<'a>>,
    /// Where the session that the totals describe starts.
    pub folder: PathBuf,
    pub scale: TokenScale,
    /// The sessions in the window that recorded their listings.
    pub sessions: u64,
    /// Whether some request's model has no price.
    pub is_lower_bound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum LoadState {
    On,
    Disabled,
    Shadowed,
    Broken,
    Failing,
}

pub struct Row<'a> {
    pub id: Id,
    /// `None` for an item that is in no known folder.
    pub item: Option<&'a Item<'a>>,
    pub state: LoadState,
    /// In the window.
    pub uses: u64,
    pub last_used: Option<Millis>,
    pub last_trace: Option<Millis>,
    /// It has no use in the window, and is not bundled with Claude Code.
    pub is_idle: bool,
    pub idle_in: Vec<&'a PathBuf>,
    pub sent: Option<Sent>,
    pub context_tokens: u64,
    pub carrying_usd: f64,
    /// What it cost while idle, in any project, unless it is off by now.
    pub idle_usd: f64,
    /// Whether a session in [`ContextCosts::folder`] gets it.
    pub is_in_context: bool,
    /// A plugin's is the sum over its parts.
    pub load: Load,
}

/// A share of one session's context.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub count: u64,
    pub tokens: u64,
    pub idle_count: u64,
    pub idle_tokens: u64,
    /// Over the window, in every session that listed it.
    pub idle_usd: f64,
}

pub enum ContextWarning {
    AgentsOverLimit {
        tokens: u64,
    },
    DescriptionsDropped {
        skills: usize,
    },
    /// No session shows yet whether they were cut.
    SkillsOverUsualBudget {
        tokens: u64,
    },
}

impl<'a> Row<'a> {
    pub fn new(id: Id, item: Option<&'a Item<'a>>) -> Self {
        Self {
            id,
            item,
            state: LoadState::On,
            uses: 0,
            last_used: None,
            last_trace: None,
            is_idle: false,
            idle_in: Vec::new(),
            sent: None,
            context_tokens: 0,
            carrying_usd: 0.0,
            idle_usd: 0.0,
            is_in_context: false,
            load: Load::default(),
        }
    }

    pub fn definition(&self) -> Option<&'a Definition> {
        self.item.map(|item| item.definition)
    }

    pub fn plugin(&self) -> Option<&'a str> {
        self.definition()?.source.plugin.as_deref()
    }

    pub fn is_bundled(&self) -> bool {
        self.item.is_none() && is_bundled(&self.id)
    }

    pub fn scope(&self) -> &'static str {
        match self.definition() {
            Some(definition) => definition.source.scope.into_str(),
            None if self.is_bundled() => "bundled",
            None => "unknown",
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.item.map(Item::verdict)
    }
}

impl Load {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.tokens += other.tokens;
        self.idle_count += other.idle_count;
        self.idle_tokens += other.idle_tokens;
        self.idle_usd += other.idle_usd;
    }
}

/// Works out each row's load, adds plugins up from their parts, and sorts.
pub fn settle(rows: &mut [Row<'_>], window_start: Millis) {
    let mut plugins: BTreeMap<&str, (Load, u64, f64, f64)> = BTreeMap::new();
    for row in rows.iter_mut() {
        row.is_idle =
            !row.is_bundled() && row.last_used.max(row.last_trace).is_none_or(|last| last < window_start);
        if row.id.kind == Kind::Plugin {
            continue;
        }
        if row.is_in_context {
            row.load = Load { count: 1, tokens: row.context_tokens, ..Load::default() };
        }
        if row.is_idle {
            row.load.idle_count = row.load.count;
            row.load.idle_tokens = row.load.tokens;
            row.load.idle_usd = if row.is_in_context { row.carrying_usd } else { 0.0 };
            row.idle_usd = if row.state == LoadState::On { row.carrying_usd } else { 0.0 };
        }
        if let Some(plugin) = row.plugin() {
            let (load, tokens, usd, idle_usd) = plugins.entry(plugin).or_default();
            load.add(row.load);
            *tokens += row.context_tokens;
            *usd += row.carrying_usd;
            *idle_usd += row.idle_usd;
        }
    }
    for row in rows.iter_mut().filter(|row| row.id.kind == Kind::Plugin) {
        (row.load, row.context_tokens, row.carrying_usd, row.idle_usd) =
            plugins.remove(&*row.id.name).unwrap_or_default();
    }
    rows.sort_by(|a, b| {
        let size = |row: &Row<'_>| (row.load.idle_tokens, row.load.tokens, row.context_tokens, row.uses);
        b.idle_usd.total_cmp(&a.idle_usd).then(size(b).cmp(&size(a))).then(a.id.cmp(&b.id))
    });
}

impl<'a> ContextCosts<'a> {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(move |row| row.id.kind == kind)
    }

    /// `None` is every kind. Plugins are then left out, since their parts count.
    pub fn load(&self, kind: Option<Kind>) -> Load {
        let mut sum = Load::default();
        for row in &self.rows {
            if kind.map_or(row.id.kind != Kind::Plugin, |kind| row.id.kind == kind) {
                sum.add(row.load);
            }
        }
        sum
    }

    /// The tokens of what comes with Claude Code.
    pub fn bundled_tokens(&self, kind: Option<Kind>) -> u64 {
        let rows = self.rows.iter().filter(|row| kind.is_none_or(|kind| row.id.kind == kind));
        rows.filter(|row| row.is_bundled()).map(|row| row.load.tokens).sum()
    }

    pub fn warnings(&self) -> Vec<ContextWarning> {
        let mut warnings = Vec::new();
        let own = self.load(Some(Kind::Agent)).tokens - self.bundled_tokens(Some(Kind::Agent));
        let tokens = self.scale.as_usual(own);
        if tokens > AGENT_LIMIT {
            warnings.push(ContextWarning::AgentsOverLimit { tokens });
        }
        let is_listed_skill = |row: &&Row<'_>| row.is_in_context && row.id.kind.namespace() == Kind::Skill;
        let listed: Vec<&Row> = self.rows.iter().filter(is_listed_skill).collect();
        let skills = listed.iter().filter(|row| row.sent.is_some_and(|sent| sent.is_bare)).count();
        let tokens: u64 = listed.iter().map(|row| row.context_tokens).sum();
        let unsent: u64 = listed.iter().filter(|row| row.sent.is_none()).map(|row| row.context_tokens).sum();
        if skills > 0 {
            warnings.push(ContextWarning::DescriptionsDropped { skills });
        } else if self.scale.as_usual(tokens) > USUAL_SKILL_BUDGET && unsent > tokens / 2 {
            warnings.push(ContextWarning::SkillsOverUsualBudget { tokens: self.scale.as_usual(tokens) });
        }
        warnings
    }
}
