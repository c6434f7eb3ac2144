//! What `prune --apply` would do with a review: archive some items, and switch others off.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::notes::Note;
use super::reason::Verdict;
use super::{Item, Review};
use crate::inventory::{Definition, Key, Scope};
use crate::model::{Id, Kind};
use crate::switches::reach::Reached;
use crate::switches::setup::Setup;

/// What the user asked to have reviewed.
#[derive(Clone, Copy, Default)]
pub struct Asked<'a> {
    /// Without any, only agents are reviewed, and nothing is switched off outside a project.
    pub kinds: Option<&'a [Kind]>,
    pub project: Option<&'a Path>,
}

pub struct Plan<'a> {
    pub review: &'a Review<'a>,
    pub asked: Asked<'a>,
    /// By verdict, then candidates before the rest, then the largest first. Those in use come by their calls.
    pub shown: Vec<&'a Item<'a>>,
    /// The largest first, but those that need confirmation come last.
    pub candidates: Vec<Candidate<'a>>,
    pub is_over_budget: bool,
    /// The names of each plugin's parts.
    pub parts: HashMap<&'a str, Vec<String>>,
    savings: HashMap<&'a Key, u64>,
    duplicates: HashSet<&'a Key>,
    fates: HashMap<&'a Key, Fate>,
    why_left: HashMap<&'a Key, Note>,
}

pub struct Candidate<'a> {
    /// The items that are removed in one step.
    pub items: Vec<&'a Item<'a>>,
    pub action: Action,
    pub tokens: u64,
    /// It is removed only if the user names it or ticks it.
    pub needs_confirmation: bool,
}

#[derive(Clone, PartialEq)]
pub enum Action {
    Archive,
    /// In these projects, or with none everywhere.
    SwitchOff(Vec<PathBuf>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Taken,
    /// The checklist has it, unticked.
    Optional,
    Left,
}

/// The totals for some candidates.
#[derive(Default)]
pub struct Effect {
    pub archived: usize,
    pub switched: usize,
    pub tokens_everywhere: u64,
    pub tokens_in_projects: u64,
}

impl Asked<'_> {
    /// Neither a kind nor a project: a review of agents that only ever archives.
    pub fn is_plain(self) -> bool {
        self.kinds.is_none() && self.project.is_none()
    }
}

impl<'a> Plan<'a> {
    pub fn new(review: &'a Review<'a>, asked: Asked<'a>, setup: &Setup<'_>) -> Self {
        let mut savings = HashMap::new();
        let mut parts = HashMap::new();
        let mut duplicates = HashSet::new();
        for item in &review.items {
            let definition = item.definition;
            let tokens = if item.verdict() == Verdict::TooEarly && !review.is_named {
                setup.latest.size(definition, setup.inventory)
            } else {
                setup.latest.saving(definition, setup.inventory)
            };
            savings.insert(&definition.key, tokens);
            if definition.kind() == Kind::Plugin {
                parts.insert(
                    definition.name(),
                    setup
                        .inventory
                        .parts_of(definition.name())
                        .iter()
                        .map(|part| part.name().into())
                        .collect(),
                );
            }
            if setup
                .inventory
                .named(&definition.key.id)
                .any(|other| other.is_duplicate_of(definition) && other.key != definition.key)
            {
                duplicates.insert(&definition.key);
            }
        }
        let is_over_budget = setup.latest.is_over_budget();
        let mut plan = Self {
            review,
            asked,
            shown: Vec::new(),
            candidates: Vec::new(),
            is_over_budget,
            parts,
            savings,
            duplicates,
            fates: HashMap::new(),
            why_left: HashMap::new(),
        };
        let plugins: HashMap<&str, Verdict> = review
            .items
            .iter()
            .filter(|item| item.definition.kind() == Kind::Plugin)
            .map(|item| (item.definition.name(), item.verdict()))
            .collect();
        let mut shown: Vec<&Item> =
            review.items.iter().filter(|item| plan.is_shown(item, &plugins)).collect();
        shown.sort_by_key(|item| {
            let calls = if item.verdict() == Verdict::Remove { 0 } else { item.evidence.recent.calls };
            (item.verdict(), Reverse(calls), Reverse(plan.saving(item)))
        });
        plan.shown = shown;
        plan.choose(setup);
        for candidate in &plan.candidates {
            plan.fates.extend(candidate.items.iter().map(|item| (&item.definition.key, candidate.fate())));
        }
        plan.shown.sort_by_key(|item| {
            (item.verdict(), *plan.fates.get(&item.definition.key).unwrap_or(&Fate::Left))
        });
        plan
    }

    /// The tokens that each session saves without it. For an item that is too early to judge, its size.
    pub fn saving(&self, item: &Item<'_>) -> u64 {
        self.savings[&item.definition.key]
    }

    pub fn has_duplicate(&self, item: &Item<'_>) -> bool {
        self.duplicates.contains(&item.definition.key)
    }

    fn is_asked_for(&self, kind: Kind) -> bool {
        self.review.is_named || self.asked.kinds.unwrap_or(&[Kind::Agent]).contains(&kind)
    }

    fn is_shown(&self, item: &Item<'_>, plugins: &HashMap<&str, Verdict>) -> bool {
        let definition = item.definition;
        let plugin = definition.source.plugin.as_deref().and_then(|id| plugins.get(id));
        let Some(&verdict) = plugin.filter(|_| definition.kind() != Kind::Plugin && !self.review.is_named)
        else {
            return self.is_asked_for(definition.kind());
        };
        // The plugin's own row covers its parts.
        if verdict == Verdict::Disabled || (verdict == Verdict::Remove && self.is_asked_for(Kind::Plugin)) {
            return false;
        }
        let can_go_alone =
            matches!(definition.kind(), Kind::Agent | Kind::Mcp) && item.verdict() == Verdict::Remove;
        self.is_asked_for(definition.kind()) || (can_go_alone && self.is_asked_for(Kind::Plugin))
    }

    fn choose(&mut self, setup: &Setup<'_>) {
        let is_named = self.review.is_named;
        let mut same_name: HashMap<(Kind, &str), Vec<&Item>> = HashMap::new();
        for item in &self.review.items {
            let definition = item.definition;
            same_name.entry((definition.kind().namespace(), definition.name())).or_default().push(item);
        }
        // Keeping a plugin keeps its parts.
        let mut kept = HashSet::new();
        for item in self.review.items.iter().filter(|item| item.definition.kind() == Kind::Plugin) {
            if item.evidence.kept.is_some() {
                kept.insert(item.definition.name());
            }
        }
        let mut candidates: Vec<Candidate> = Vec::new();
        let mut taken: HashSet<&Key> = HashSet::new();
        for &item in self.shown.iter().filter(|item| is_named || item.may_be_offered()) {
            let definition = item.definition;
            if taken.contains(&definition.key)
                || (!is_named && definition.source.plugin.as_deref().is_some_and(|id| kept.contains(id)))
            {
                continue;
            }
            let same_name = &same_name[&(definition.kind().namespace(), definition.name())];
            if let Some(action) = self.action(item, setup) {
                let reached: Vec<Reached> =
                    action.places().into_iter().map(|place| setup.readers.of_switch_in(place)).collect();
                let mut items = same_name.clone();
                items.retain(|other| match action {
                    Action::Archive => other.definition.is_duplicate_of(definition),
                    Action::SwitchOff(_) => {
                        !other.definition.is_broken()
                            && reached.iter().any(|reached| reached.has(other.definition))
                    }
                });
                let stays = |other: &&&Item<'_>| match action {
                    Action::Archive => !other.is_archived_by_default(),
                    Action::SwitchOff(_) => !other.may_be_offered() && other.verdict() != Verdict::Disabled,
                };
                let staying =
                    items.iter().find(stays).map(|other| Note::SwitchReaches(other.definition.path().into()));
                let profile = reached.iter().find_map(|reached| reached.unread_profile.clone());
                if let Some(note) = staying.or(profile.map(Note::SettingsSharedWith)).filter(|_| !is_named) {
                    if action != Action::Archive {
                        self.why_left.insert(&definition.key, note);
                    }
                    continue;
                }
                if items.is_empty() {
                    continue;
                }
                items.sort_by_key(|other| other.definition.key != definition.key);
                taken.extend(items.iter().map(|other| &other.definition.key));
                let needs_confirmation = !is_named
                    && (!self.is_asked_for(definition.kind())
                        || items
                            .iter()
                            .any(|item| item.evidence.was_bare || item.is_held_only_by_its_name()));
                candidates.push(Candidate { items, action, tokens: self.saving(item), needs_confirmation });
            }
        }
        candidates.sort_by_key(|candidate| (candidate.needs_confirmation, Reverse(candidate.tokens)));
        self.candidates = candidates;
        if !is_named {
            self.follow_callers();
        }
    }

    /// A candidate is removed only together with the unused items that depend on it.
    fn follow_callers(&mut self) {
        let (callees, left_callers) = self.callers();
        let mut waiting: Vec<usize> =
            (0..callees.len()).filter(|at| self.candidates[*at].needs_confirmation).collect();
        while let Some(caller) = waiting.pop() {
            for &callee in &callees[caller] {
                if !std::mem::replace(&mut self.candidates[callee].needs_confirmation, true) {
                    waiting.push(callee);
                }
            }
        }
        let mut waiting = left_callers;
        while let Some((at, caller)) = waiting.pop() {
            let definition = self.candidates[at].definition();
            if self.why_left.insert(&definition.key, Note::CallerStays(caller)).is_none() {
                waiting.extend(callees[at].iter().map(|callee| (*callee, definition.name().into())));
            }
        }
        self.candidates.retain(|candidate| !self.why_left.contains_key(&candidate.definition().key));
        self.candidates.sort_by_key(|candidate| candidate.needs_confirmation);
    }

    /// For each candidate, those that it needs. Then each candidate that something else needs, with that one's name.
    fn callers(&self) -> (Vec<Vec<usize>>, Vec<(usize, String)>) {
        let mut by_key: HashMap<&Key, usize> = HashMap::new();
        let mut by_plugin: HashMap<&str, usize> = HashMap::new();
        for (at, candidate) in self.candidates.iter().enumerate() {
            by_key.extend(candidate.items.iter().map(|item| (&item.definition.key, at)));
            if candidate.id().kind == Kind::Plugin {
                by_plugin.insert(&candidate.id().name, at);
            }
        }
        let mut callees = vec![Vec::new(); self.candidates.len()];
        let mut others = Vec::new();
        for item in &self.review.items {
            let with_plugin = |plugin: &Option<String>| by_plugin.get(plugin.as_deref()?);
            let Some(&at) = by_key.get(&item.definition.key).or(with_plugin(&item.definition.source.plugin))
            else {
                continue;
            };
            for caller in &item.evidence.idle_callers {
                match by_key.get(&caller.key).or(with_plugin(&caller.plugin)) {
                    Some(&position) => callees[position].push(at),
                    None => others.push((at, caller.key.id.name.clone())),
                }
            }
        }
        (callees, others)
    }

    /// Its own notes, and why `--apply` skips it.
    pub fn notes<'s>(&'s self, item: &'s Item<'_>) -> impl Iterator<Item = &'s Note> {
        let why_left = self.why_left.get(&item.definition.key).filter(|_| self.fate(item) == Fate::Left);
        let is_repeated = move |note: &Note| {
            matches!((note, why_left), (Note::CalledByIdle(_), Some(Note::CallerStays(_))))
        };
        item.notes.iter().filter(move |note| !is_repeated(note)).chain(why_left)
    }

    fn action(&self, item: &Item<'_>, setup: &Setup<'_>) -> Option<Action> {
        let definition = item.definition;
        let is_named = self.review.is_named;
        let may_be_archived = if is_named { item.can_be_archived() } else { item.is_archived_by_default() };
        if self.asked.project.is_none() && (self.asked.kinds.is_none() || may_be_archived) {
            return Some(Action::Archive);
        }
        if !is_named
            && (definition.source.scope == Scope::Managed || setup.check(&definition.key.id).is_err())
        {
            return None;
        }
        if let Some(root) = self.asked.project {
            return Some(Action::SwitchOff(vec![root.into()]));
        }
        // An item that a project defines or enables is switched off there. Folders above the home folder are
        // not projects.
        let folders = definition.source.project.iter().chain(&definition.only_in);
        let mut roots: Vec<PathBuf> = folders.map(|folder| setup.root_of(folder)).collect();
        roots.dedup();
        let is_in_projects = |root: &PathBuf| setup.inventory.project_folders.contains(root);
        if !roots.iter().all(is_in_projects) {
            roots.clear();
        }
        Some(Action::SwitchOff(roots))
    }

    /// What `--apply --yes` removes.
    pub fn taken_by_yes(&self) -> Vec<&Candidate<'a>> {
        self.candidates.iter().filter(|candidate| !candidate.needs_confirmation).collect()
    }

    /// For each candidate, the others that it needs. Items that the user named are removed regardless.
    pub fn needs_among_candidates(&self) -> Vec<Vec<usize>> {
        if self.review.is_named { vec![Vec::new(); self.candidates.len()] } else { self.callers().0 }
    }

    /// What `--apply` does with an item that has the verdict `remove`.
    pub fn fate(&self, item: &Item<'_>) -> Fate {
        self.fates.get(&item.definition.key).copied().unwrap_or(Fate::Left)
    }

    /// How many idle items have this outcome. Files that are removed in one step count as one.
    pub fn count(&self, fate: Fate) -> usize {
        if fate != Fate::Left {
            let idle =
                self.candidates.iter().filter(|candidate| candidate.items[0].verdict() == Verdict::Remove);
            return idle.filter(|candidate| candidate.fate() == fate).count();
        }
        let distinct: HashSet<_> = self
            .left_out()
            .into_iter()
            .map(|item| (&item.definition.key.id, &item.definition.source))
            .collect();
        distinct.len()
    }

    /// Items shown with the verdict `remove` that are not candidates.
    pub fn left_out(&self) -> Vec<&'a Item<'a>> {
        let mut idle = self.shown.clone();
        idle.retain(|item| item.verdict() == Verdict::Remove && self.fate(item) == Fate::Left);
        idle
    }
}

impl Action {
    /// Where it sets a switch: in a project, or with `None` everywhere.
    pub fn places(&self) -> Vec<Option<&Path>> {
        match self {
            Self::Archive => Vec::new(),
            Self::SwitchOff(roots) if roots.is_empty() => vec![None],
            Self::SwitchOff(roots) => roots.iter().map(|root| Some(root.as_path())).collect(),
        }
    }
}

impl<'a> Candidate<'a> {
    pub fn definition(&self) -> &'a Definition {
        self.items[0].definition
    }

    fn fate(&self) -> Fate {
        if self.needs_confirmation { Fate::Optional } else { Fate::Taken }
    }

    pub fn id(&self) -> &'a Id {
        &self.definition().key.id
    }
}

impl Effect {
    pub fn of_removing(candidates: &[&Candidate<'_>]) -> Self {
        let mut effect = Self::default();
        for candidate in candidates {
            match candidate.action {
                Action::Archive => effect.archived += 1,
                Action::SwitchOff(_) => effect.switched += 1,
            }
            if candidate.definition().is_everywhere() && candidate.action.places().iter().all(Option::is_none)
            {
                effect.tokens_everywhere += candidate.tokens;
            } else {
                effect.tokens_in_projects += candidate.tokens;
            }
        }
        effect
    }
}
