//! Reads history and the disk for the review. Only [`Sources::remember`] writes anything.

mod cautions;
mod files;
mod footprint;
mod history;
mod obstacles;
mod offers;
pub mod spend;
mod switches;
mod uses;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::evidence::Evidence;
use super::profile::Profile;
use super::verdict::{self, Reason, Verdict};
use super::{IdlePlugin, Item, Review, notes};
use crate::config::keep::KeepList;
use crate::config::project::Reach;
use crate::config::{Env, profiles};
use crate::inventory::unreadable::{Affects, Unreadable};
use crate::inventory::{Definition, Inventory, Key, Scope};
use crate::model::Kind;
use crate::store::Store;
use crate::sys::clock::DAY;
pub use files::Search;
pub use footprint::Question;
pub use offers::Listings;
pub use switches::{misses, proofs};

/// What a review or a summary is made from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub store: &'a Store,
    pub inventory: &'a Inventory,
    pub env: Env<'a>,
}

impl<'a> Sources<'a> {
    /// Judges everything. Keeps the `named` definitions if there are any, and else those of these kinds.
    pub fn review(
        &self,
        search: Search,
        kinds: &[Kind],
        named: Option<&[&Definition]>,
    ) -> Result<Review<'a>> {
        let limits = self.env.config.prune;
        let mut unreadable = self.all_unreadable(&search)?;
        let mut evidence = self.evidence(search, &unreadable)?;
        // A row of the bill says nothing of use.
        if crate::store::repair::tables_with_bad_rows().iter().any(|table| table != "requests") {
            let database = self.env.places.database();
            for (_, evidence) in &mut evidence {
                evidence.unreadable = Some(database.clone());
            }
            unreadable.push(Unreadable::new(database, "a row of it cannot be decoded", Affects::Everything));
        }
        let mut items = verdict::judge(evidence, limits, self.env.now);
        let mut idle = super::idle_plugins(&items);
        if let Some(named) = named {
            let keys: HashSet<&Key> = named.iter().map(|definition| &definition.key).collect();
            items.retain(|item| keys.contains(&item.definition.key));
            idle.retain(|id, _| {
                named.iter().any(|definition| definition.source.plugin.as_deref() == Some(id))
            });
        } else if kinds == [Kind::Agent] {
            items.retain(|item| self.inventory.is_listed_agent(item.definition));
        } else {
            items.retain(|item| kinds.contains(&item.definition.kind()));
        }
        if items.iter().all(|item| item.definition.kind() == Kind::Agent) && kinds == [Kind::Agent] {
            unreadable.retain(|file| file.affects.may_include_agents());
        }
        self.add_details(&mut items, named.is_some())?;
        items.sort_by_key(|item| {
            let scope = item.definition.source.scope;
            (item.verdict(), Reverse(item.evidence.recent.calls), scope != Scope::User, scope)
        });
        let mut idle_plugins = Vec::new();
        for plugin in &self.inventory.plugins {
            if let Some(&agents) = idle.get(plugin.id.as_str()) {
                idle_plugins.push(IdlePlugin {
                    id: plugin.id.clone(),
                    agents,
                    other_parts: plugin.other_parts(),
                });
            }
        }
        Ok(Review { items, is_named: named.is_some(), idle_plugins, unreadable, limits })
    }

    /// Judges again by one project's uses and sessions alone.
    pub fn narrow(&self, review: &mut Review<'a>, root: &Path) -> Result<()> {
        self.add_projects(&mut review.items, &self.listings()?)?;
        verdict::narrow(review, root, self.inventory, self.env.now);
        Ok(())
    }

    fn all_unreadable(&self, search: &Search) -> Result<Vec<Unreadable>> {
        let mut all = self.inventory.unreadable.clone();
        all.extend(search.mentions.unreadable.iter().cloned());
        for path in self.store.unreadable_files()? {
            all.push(Unreadable::new(path, "the last sync could not read it", Affects::Everything));
        }
        for path in self.store.files_not_understood()? {
            all.push(Unreadable::new(path, "its format is not understood", Affects::Everything));
        }
        for claude in profiles::configured(self.env.places, self.env.config)
            .into_iter()
            .filter(|claude| !claude.is_dir())
        {
            all.push(Unreadable::new(
                claude,
                "it is in `other_claude_dirs`, but is not there",
                Affects::Everything,
            ));
        }
        let mut seen = HashSet::new();
        all.retain(|file| seen.insert((file.path.clone(), file.affects.clone())));
        Ok(all)
    }

    fn evidence(
        &self,
        mut search: Search,
        unreadable: &[Unreadable],
    ) -> Result<Vec<(&'a Definition, Evidence)>> {
        let keep_list = KeepList::load(self.env.places)?;
        let listings = self.listings()?;
        let mut known: HashMap<&Key, Evidence> = self.uses(&listings)?;
        let offers = self.offers(&listings)?;
        let shared = self.files_of_unread_profiles();
        let mut all = Vec::new();
        for definition in &self.inventory.definitions {
            let mut evidence = known.remove(&definition.key).unwrap_or_default();
            if !definition.is_broken() {
                evidence.set_offers(offers.sessions_with(definition));
                evidence.was_bare = offers.last_bare(definition) > evidence.last_used;
                evidence.is_failing = offers.is_failing(definition);
                evidence.kept = keep_list
                    .find(&definition.key.id, &definition.source.folder, self.env.places, self.env.now)
                    .cloned();
                evidence.mentions = search.mentions.of.remove(&definition.key).unwrap_or_default();
                if !shared.is_empty() {
                    evidence.shared_with =
                        definition.path().canonicalize().ok().and_then(|file| shared.get(&file).cloned());
                }
                evidence.links = files::links_to(definition, self.inventory);
                evidence.unreadable = unreadable
                    .iter()
                    .find(|file| file.affects.includes(definition))
                    .map(|file| file.path.clone());
            }
            all.push((definition, evidence));
        }
        Ok(all)
    }

    /// What is too slow to find out for everything: the runs of the most called, and what git tracks.
    fn add_details(&self, items: &mut [Item<'a>], are_named: bool) -> Result<()> {
        let may_go = |item: &Item<'_>| are_named || item.verdict() == Verdict::Remove;
        let mut folders = BTreeSet::new();
        for item in items.iter().filter(|item| may_go(item) && item.can_be_archived()) {
            folders.insert(item.definition.source.folder.as_path());
        }
        let tracked =
            if self.env.reach == Reach::Projects { files::tracked_by_git(folders) } else { HashSet::new() };
        let since = self.env.now - i64::from(self.env.config.prune.hold_days) * DAY;
        for item in items.iter_mut().filter(|item| !item.definition.is_broken()) {
            for mention in &mut item.evidence.mentions {
                mention.text = self.env.config.redactor.mask_text(&mention.text).into();
            }
            if let Reason::MostCalled(profile) = &mut item.reason {
                *profile = Profile::of(item.definition.agent(), &self.runs_of(item.definition, since)?);
            }
            if may_go(item) {
                let is_tracked = tracked.contains(item.definition.path());
                item.notes.extend(notes::on_removal(item, self.inventory, is_tracked));
            }
            if are_named || item.verdict() == Verdict::TooEarly {
                item.notes.extend(notes::on_shadowing(item, self.inventory));
            }
        }
        Ok(())
    }
}
