//! Reads history and the disk for the review. Only [`remember`] writes anything.

pub mod files;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::evidence::{Availability, Dependent, Evidence, InProject};
use super::notes::Note;
use super::reason::{Reason, Verdict};
use super::{IdlePlugin, Item, Review, notes, verdict};
use crate::config::families::Families;
use crate::config::keep::{KeepList, KeepTarget};
use crate::config::profiles;
use crate::history::store::repair;
use crate::history::sync::search;
use crate::inventory::unreadable::{Affects, Unreadable};
use crate::inventory::{Definition, Key, Scope};
use crate::model::Kind;
use crate::problems::similar::DescribedRuns;
use crate::switches::reach::{Reached, Readers};
use crate::sys::clock::{DAY, Millis};
use crate::sys::files::Resolve;
use crate::tune::profile::Profile;
use crate::usage::UsageIndex;
use crate::{problems, prune};
pub use files::{Search, remember, search};

/// Judges everything. Keeps the `named` definitions if there are any, and else those of these kinds.
pub fn review<'a>(
    index: &'a UsageIndex<'_>,
    search: Search,
    kinds: &[Kind],
    named: Option<&[&Definition]>,
) -> Result<Review<'a>> {
    let limits = index.env.config.prune;
    let mut unreadable = all_unreadable(index, &search)?;
    let keep_list = KeepList::load(index.env.places)?;
    let mut evidence = evidence(index, search, &keep_list, &unreadable)?;
    // A row of the bill says nothing of use.
    if repair::tables_with_bad_rows()
        .iter()
        .any(|table| !["requests", "extents", "openings", "hook_runs"].contains(&table.as_str()))
    {
        let database = index.env.places.database();
        for (_, evidence) in &mut evidence {
            evidence.unreadable = Some(database.clone());
        }
        unreadable.push(Unreadable::new(database, "a row of it cannot be decoded", Affects::Everything));
    }
    let mut items = verdict::judge(evidence, limits, index.env.now);
    let mut idle = prune::idle_plugins(&items);
    if let Some(named) = named {
        let keys: HashSet<&Key> = named.iter().map(|definition| &definition.key).collect();
        items.retain(|item| keys.contains(&item.definition.key));
        idle.retain(|id, _| named.iter().any(|definition| definition.source.plugin.as_deref() == Some(id)));
    } else if kinds == [Kind::Agent] {
        items.retain(|item| index.inventory.is_listed_agent(item.definition));
    } else {
        items.retain(|item| kinds.contains(&item.definition.kind()));
    }
    if items.iter().all(|item| item.definition.kind() == Kind::Agent) && kinds == [Kind::Agent] {
        unreadable.retain(|file| file.affects.may_include_agents());
    }
    add_details(index, &mut items, named.is_some())?;
    items.sort_by_key(|item| {
        let scope = item.definition.source.scope;
        (item.verdict(), Reverse(item.evidence.recent.calls), scope != Scope::User, scope)
    });
    let mut idle_plugins = Vec::new();
    for plugin in index.inventory.distinct_plugins() {
        if let Some(&agents) = idle.get(plugin.id.as_str()) {
            idle_plugins.push(IdlePlugin {
                id: plugin.id.clone(),
                agents,
                other_parts: plugin.other_parts(),
            });
        }
    }
    let unmatched_keeps = keep_list.unmatched(index.inventory.working().map(keep_target), index.env.places);
    Ok(Review { items, is_named: named.is_some(), idle_plugins, unreadable, unmatched_keeps, limits })
}

/// Judges again by the uses and sessions of one project, and of any other that reads the same settings.
pub fn narrow(index: &UsageIndex<'_>, review: &mut Review<'_>, root: &Path) -> Result<()> {
    add_projects(index, &mut review.items, Some(root))?;
    verdict::narrow(review, root, index.inventory, index.env.now);
    Ok(())
}

/// Fills in each item's evidence for each project that listed it, and for `also`.
pub fn add_projects(index: &UsageIndex<'_>, items: &mut [Item<'_>], also: Option<&Path>) -> Result<()> {
    let readers = Readers::new(index.inventory, index.env);
    let mut reach_by_root: foldhash::HashMap<&Path, ProjectReach> = Default::default();
    for item in items {
        let mut by_project = BTreeMap::from_iter(also.map(|root| (root, Vec::new())));
        for (root, sessions) in index.chances_of(item.definition)?.times_by_folder() {
            by_project.entry(root).or_default().extend(sessions);
        }
        for (root, sessions) in by_project {
            let reach = reach_by_root
                .entry(root)
                .or_insert_with(|| ProjectReach::new(readers.of_switch_in(Some(root))));
            let evidence = in_projects(index, item.definition, sessions, |project| reach.includes(project))?;
            item.evidence.by_project.insert(root.into(), evidence);
        }
    }
    Ok(())
}

/// What a switch in one project reaches, with each answer remembered. A year with 100 projects asks five million
/// times, and comparing the paths anew took two of the three seconds of `context`.
struct ProjectReach {
    reached: Reached,
    answers: RefCell<foldhash::HashMap<OsString, bool>>,
}

impl ProjectReach {
    fn new(reached: Reached) -> Self {
        Self { reached, answers: RefCell::default() }
    }

    fn includes(&self, project: &Path) -> bool {
        let mut answers = self.answers.borrow_mut();
        match answers.get(project.as_os_str()) {
            Some(answer) => *answer,
            None => *answers.entry(project.into()).or_insert(self.reached.includes(project)),
        }
    }
}

/// Evidence from the projects that `counts` accepts. `sessions` are those that could have used it.
fn in_projects(
    index: &UsageIndex<'_>,
    definition: &Definition,
    mut sessions: Vec<Millis>,
    counts: impl Fn(&Path) -> bool,
) -> Result<InProject> {
    let (now, uses) = (index.env.now, index.uses()?);
    let last_used = uses.last_use(definition, &counts).map(|ts| ts.min(now));
    let traces = || uses.traces(definition, &counts).map(|(ts, sign)| (ts.min(now), sign));
    let last_trace = traces().max().map(|(ts, sign)| (ts, sign.clone()));
    let last_other_trace = traces().filter(|(_, sign)| !sign.is_a_reference()).map(|(ts, _)| ts).max();

    sessions.sort_unstable();
    let unread_until = index.sessions()?.unread_until;
    let available_since = |last: Option<Millis>| {
        let first_idle = sessions.partition_point(|time| Some(*time) <= last.max(unread_until));
        Availability::from_sessions(&sessions[first_idle..])
    };
    let limits = index.env.config.prune;
    let last_but_for_names = last_used.max(last_other_trace);
    Ok(InProject {
        last_used,
        available: Availability::from_sessions(&sessions),
        available_since_use: available_since(last_used.max(last_trace.as_ref().map(|(ts, _)| *ts))),
        is_idle_but_for_its_name: last_but_for_names
            < Some(now - i64::from(limits.hold_days.max(limits.active_days)) * DAY)
            && available_since(last_but_for_names).is_enough(limits),
        last_trace,
    })
}

fn keep_target(definition: &Definition) -> KeepTarget<'_> {
    let alias = definition.skill().and_then(|skill| skill.alias.as_deref());
    KeepTarget { id: &definition.key.id, alias, folder: &definition.source.folder }
}

fn all_unreadable(index: &UsageIndex<'_>, search: &Search) -> Result<Vec<Unreadable>> {
    let mut all = index.inventory.unreadable.clone();
    all.extend(search.mentions.unreadable.iter().cloned());
    for path in index.store.unreadable_files()? {
        all.push(Unreadable::new(path, "the last sync could not read it", Affects::Everything));
    }
    for path in index.store.files_not_understood()? {
        all.push(Unreadable::new(path, "its format is not understood", Affects::Everything));
    }
    for claude in
        profiles::configured(index.env.places, index.env.config).into_iter().filter(|claude| !claude.is_dir())
    {
        all.push(Unreadable::new(
            claude,
            "it is in `other_claude_dirs`, but is not there",
            Affects::Everything,
        ));
    }
    let sought = index.inventory.sought_items(index.env.places, index.env.reach);
    let mut unsought = Vec::new();
    for item in search::never_sought(index.store, sought)? {
        unsought.extend(index.inventory.named(&item.id).map(|definition| definition.key.clone()));
    }
    if !unsought.is_empty() && index.store.newest_record()?.is_some() {
        let cause = "only a sync searches the transcripts for the name of a new item";
        all.push(Unreadable::new(index.env.places.projects(), cause, Affects::Only(unsought)));
    }
    let mut seen = HashSet::new();
    all.retain(|file| seen.insert((file.path.clone(), file.affects.clone())));
    Ok(all)
}

fn evidence<'a>(
    index: &'a UsageIndex<'_>,
    mut search: Search,
    keep_list: &KeepList,
    unreadable: &[Unreadable],
) -> Result<Vec<(&'a Definition, Evidence)>> {
    let (uses, sessions) = (index.uses()?, index.sessions()?);
    let mut servers = files::needed_by_servers(index)?;
    let shared = files::files_of_unread_profiles(index);
    let mut programs = files::links_into(index);
    let mut all = Vec::new();
    for definition in &index.inventory.definitions {
        if definition.is_broken() {
            all.push((definition, Evidence::default()));
            continue;
        }
        let times = index.chances_of(definition)?.times();
        let InProject { last_used, last_trace, available, available_since_use, is_idle_but_for_its_name } =
            in_projects(index, definition, times, |_| true)?;
        let mut evidence = Evidence {
            last_used,
            last_trace,
            available,
            available_since_use,
            is_idle_but_for_its_name,
            context_tokens: index.size_in_context(definition)?,
            unread_until: sessions.unread_until,
            recent: uses.usage_of(definition).map(|usage| usage.recent.clone()).unwrap_or_default(),
            was_bare: sessions.last_bare(definition) > last_used,
            is_failing: sessions.is_failing(definition),
            is_unlisted: index.is_unlisted(definition)?,
            kept: keep_list.find(keep_target(definition), index.env.places, index.env.now).cloned(),
            links: files::links_to(definition, index.inventory),
            unreadable: unreadable
                .iter()
                .find(|file| file.affects.includes(definition))
                .map(|file| file.path.clone()),
            ..Evidence::default()
        };
        evidence.links.extend(programs.remove(&definition.key).unwrap_or_default());
        if !shared.is_empty() {
            evidence.shared_with =
                definition.path().resolved().ok().and_then(|file| shared.get(&file).cloned());
        }
        let servers = servers.remove(&definition.key).unwrap_or_default();
        evidence.idle_callers.extend(servers.into_iter().map(|server| Dependent::new(server, None)));
        for mention in search.mentions.of.remove(&definition.key).unwrap_or_default() {
            // Mentions in a plugin's hooks and manifest count for as long as the plugin is on.
            match index.owners().nearest(&mention.path).filter(|owner| owner.kind() != Kind::Plugin) {
                Some(owner) => evidence.idle_callers.push(Dependent::new(owner, Some(mention))),
                None => evidence.mentions.push(mention),
            }
        }
        all.push((definition, evidence));
    }
    Ok(all)
}

/// Adds a note to each agent that may be archived and that git tracks. This starts git once for each folder, so a
/// command that prints no notes leaves it out.
pub fn add_git_notes(review: &mut Review<'_>) {
    let are_named = review.is_named;
    let movable = review.items.iter_mut().filter(|item| may_go(item, are_named) && item.can_be_archived());
    let movable: Vec<&mut Item<'_>> = movable.filter(|item| !item.definition.is_broken()).collect();
    let tracked =
        files::tracked_by_git(movable.iter().map(|item| item.definition.source.folder.as_path()).collect());
    for item in movable.into_iter().filter(|item| tracked.contains(item.definition.path())) {
        // The notes about its use come before those about its file.
        let is_about_use = |note: &&Note| matches!(note, Note::SimilarRuns(_) | Note::CalledByIdle(_));
        let place = item.notes.iter().take_while(is_about_use).count();
        item.notes.insert(place, Note::TrackedByGit);
    }
}

fn may_go(item: &Item<'_>, is_named: bool) -> bool {
    is_named || item.may_be_offered()
}

/// Adds details that are too slow to compute for every item, such as the runs of the most called.
fn add_details<'a>(index: &'a UsageIndex<'_>, items: &mut [Item<'a>], are_named: bool) -> Result<()> {
    let (now, families) = (index.env.now, Families::new(index.env.prices));
    let since = now - i64::from(index.env.config.prune.hold_days) * DAY;
    let described = DescribedRuns::new(index.store.descriptions(problems::since(now)..=now)?);
    for item in items.iter_mut().filter(|item| !item.definition.is_broken()) {
        for mention in &mut item.evidence.mentions {
            mention.text = index.env.config.redactor.mask_command(&mention.text);
        }
        if let Reason::MostCalled(profile) = &mut item.reason {
            let runs = index.runs_of(item.definition, since)?;
            *profile = Profile::from_runs(item.definition.agent(), &runs);
            item.problems = problems::find(&runs, Some(item.definition), &families, now);
        }
        if item.definition.agent().is_some()
            && item.evidence.recent.calls == 0
            && !item.definition.is_disabled()
        {
            let similar = described.similar_to(item.definition.name());
            item.notes.extend((!similar.is_empty()).then_some(Note::SimilarRuns(similar)));
        }
        if may_go(item, are_named) {
            item.notes.extend(notes::on_removal(item, index.inventory));
        }
        if are_named || item.verdict() == Verdict::TooEarly {
            item.notes.extend(notes::on_shadowing(item, index.inventory));
        }
    }
    Ok(())
}
