//! The uses and other traces of each definition, from one pass over history.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::UsageIndex;
use crate::history::store::Filter;
use crate::history::store::evidence::AnsweredSession;
use crate::history::tally::Tally;
use crate::inventory::{Caller, Definition, Key, Resolved, is_bundled};
use crate::model::invocation::Status;
use crate::model::listing::{tokens, tool_prefix};
use crate::model::traces::{Place, Trace};
use crate::model::{Cause, Id, Kind};
use crate::sys::clock::{DAY, MINUTE, Millis};

#[derive(Default)]
pub struct Uses<'a> {
    defined: HashMap<&'a Key, DefinitionUsage>,
    /// The uses of names that no file has, by [`Id::in_namespace`].
    pub undefined: HashMap<Id, (Id, Vec<Moment>)>,
    /// How often Claude Code refused each name as unknown.
    pub unknown_names: BTreeMap<Id, u64>,
    /// The other definitions that are the same file as this one, by a link.
    same_file: HashMap<&'a Key, Vec<&'a Key>>,
}

/// When something happened, and in which project. `None` might be any.
pub type Moment = (Millis, Option<Rc<Path>>);

#[derive(Default)]
pub struct DefinitionUsage {
    /// One for each line of the ledgers that counts.
    pub recorded: Vec<Moment>,
    /// Over the `hold_days`.
    pub recent: Tally,
    unrecorded: Vec<Moment>,
    traces: Vec<(Moment, Sign)>,
}

/// A trace that is not a use, but still prevents `remove`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Name(Place),
    /// A path to its file, or into its folder.
    Path(Place),
    /// A call that failed, or went to a name that we cannot place, was close to its name.
    SimilarName,
    /// A session listed this definition where we expected a stronger one, and used the name.
    ListedInstead,
}

impl Sign {
    /// Whether all that happened is that a transcript referred to the item.
    pub fn is_a_reference(&self) -> bool {
        matches!(self, Self::Name(_) | Self::Path(_))
    }
}

impl<'a> Uses<'a> {
    pub(super) fn read(index: &UsageIndex<'a>) -> Result<Self> {
        let mut uses = Self::default();
        let missed = uses.read_ledgers(index)?;
        index.each_unrecorded_use(|ts, resolved| {
            for definition in resolved.definitions {
                uses.of_mut(definition).unrecorded.push((ts, resolved.project.cloned()));
            }
        });
        uses.read_counters(index);
        uses.read_traces(index);
        uses.add_similar_names(missed, index);
        uses.add_those_listed_instead(index)?;
        uses.link_same_files(index);
        Ok(uses)
    }

    pub fn usage_of(&self, definition: &Definition) -> Option<&DefinitionUsage> {
        self.defined.get(&definition.key)
    }

    /// `counts` says whether what happened in a project is of interest.
    pub fn last_use(&self, definition: &Definition, counts: impl Fn(&Path) -> bool) -> Option<Millis> {
        let moments =
            self.of_its_file(definition).flat_map(|usage| usage.recorded.iter().chain(&usage.unrecorded));
        let mut last = None;
        // They are mostly in time order, so from the end few need asking about.
        for (ts, project) in moments.rev() {
            if Some(*ts) > last && project.as_deref().is_none_or(&counts) {
                last = Some(*ts);
            }
        }
        last
    }

    /// Every trace that was left in a project that `counts`.
    pub fn traces<'s>(
        &'s self,
        definition: &'s Definition,
        counts: impl Fn(&Path) -> bool,
    ) -> impl Iterator<Item = (Millis, &'s Sign)> {
        let traces = self.of_its_file(definition).flat_map(|usage| &usage.traces);
        traces
            .filter(move |((_, project), _)| project.as_deref().is_none_or(&counts))
            .map(|((ts, _), sign)| (*ts, sign))
    }

    fn of_its_file<'s>(
        &'s self,
        definition: &'s Definition,
    ) -> impl DoubleEndedIterator<Item = &'s DefinitionUsage> {
        let others = self.same_file.get(&definition.key).into_iter().flatten().copied();
        others.chain([&definition.key]).filter_map(|key| self.defined.get(key))
    }

    fn of_mut(&mut self, definition: &'a Definition) -> &mut DefinitionUsage {
        self.defined.entry(&definition.key).or_default()
    }

    fn add_trace(&mut self, definitions: &[&'a Definition], moment: &Moment, sign: Sign) {
        for definition in definitions {
            self.of_mut(definition).traces.push((moment.clone(), sign.clone()));
        }
    }

    /// Every use counts, even one dated after the clock: `--now` must not make anything idle. Returns the
    /// latest time at which each name was refused as unknown.
    fn read_ledgers(&mut self, index: &UsageIndex<'a>) -> Result<BTreeMap<Id, Millis>> {
        let env = index.env;
        let always = || Millis::MIN..=Millis::MAX;
        let recent = env.now - i64::from(env.config.prune.hold_days) * DAY..=env.horizon;
        index
            .each_call(always(), |ts, agent, resolved| self.add_recorded(Kind::Agent, agent, ts, resolved))?;
        index.each_run(recent.clone(), |run, resolved| {
            for definition in resolved.definitions {
                self.of_mut(definition).recent.add(run);
            }
        })?;
        let mut missed = Vec::new();
        index.each_use(always(), |line, id, resolved| {
            if line.counts() {
                self.add_recorded(id.kind, &id.name, line.ts, resolved);
                for definition in resolved.definitions.iter().filter(|_| recent.contains(&line.ts)) {
                    self.of_mut(definition).recent.calls += 1;
                }
            } else if matches!(line.cause, Some(Cause::UnknownSkill | Cause::UnknownTool)) {
                missed.push((id, line.ts));
            }
        })?;
        let failed = Filter { statuses: &[Status::Error, Status::Denied], ..Filter::during(always()) };
        index.store.each_invocation(&failed, |run| {
            missed.extend(
                (run.cause == Some(Cause::UnknownAgent))
                    .then(|| (Id::new(Kind::Agent, run.subagent_type), run.ts)),
            );
            Ok(())
        })?;
        for (id, _) in missed.iter().filter(|(_, ts)| *ts <= env.now) {
            *self.unknown_names.entry(id.clone()).or_default() += 1;
        }
        Ok(missed.into_iter().collect())
    }

    fn add_recorded(&mut self, kind: Kind, name: &str, ts: Millis, resolved: Resolved<'a, '_>) {
        for definition in resolved.definitions {
            self.of_mut(definition).recorded.push((ts, resolved.project.cloned()));
        }
        if resolved.definitions.iter().all(|definition| definition.kind() == Kind::Plugin) {
            let entry = self.undefined.entry(Id::new(kind.namespace(), name));
            entry
                .or_insert_with(|| (Id::new(kind, name), Vec::new()))
                .1
                .push((ts, resolved.project.cloned()));
        }
    }

    /// Claude Code's own counters have no folder, so use that of a recorded use at about the same time.
    fn read_counters(&mut self, index: &UsageIndex<'a>) {
        let anywhere = Caller { cwd: None, project: None, is_anywhere: true };
        let mut resolver = index.resolver.borrow_mut();
        for (id, time) in &index.inventory.counters {
            for definition in resolver.resolve(id.kind, &id.name, anywhere, *time).definitions {
                let usage = self.of_mut(definition);
                let last = usage.recorded.iter().chain(&usage.unrecorded).max_by_key(|(ts, _)| *ts);
                let same_use = last.filter(|(ts, _)| *time <= ts.saturating_add(5 * MINUTE));
                usage.unrecorded.push((*time, same_use.and_then(|(_, project)| project.clone())));
            }
        }
    }

    fn read_traces(&mut self, index: &UsageIndex<'a>) {
        let mut resolver = index.resolver.borrow_mut();
        for ((trace, cwd), seen) in &index.traces.0 {
            let place = seen.place.clone().unwrap_or(Place::Record(None));
            let caller = Caller::in_session(cwd, &None);
            match trace {
                Trace::Use(_) | Trace::Instructions { .. } => {}
                Trace::Named(id) => {
                    let resolved = resolver.resolve(id.kind, &id.name, caller, seen.ts);
                    let moment = (seen.ts, resolved.project.cloned());
                    self.add_trace(resolved.definitions, &moment, Sign::Name(place));
                }
                Trace::File { id, folder } => {
                    let project = resolver.locate(caller).map(|here| here.root.as_path().into());
                    let anywhere = Caller { is_anywhere: true, ..caller };
                    let mut meant =
                        resolver.resolve(id.kind, &id.name, anywhere, seen.ts).definitions.to_vec();
                    // Where no definition is in that folder any more, any of them may be the one that moved.
                    let folder = folder.as_ref().map(|folder| index.env.places.expand(folder));
                    let in_folder = meant.iter().find(|one| Some(&one.source.folder) == folder.as_ref());
                    if let Some(plugin) = in_folder.map(|one| one.source.plugin.clone()) {
                        meant.retain(|one| {
                            Some(&one.source.folder) == folder.as_ref()
                                || one.kind() == Kind::Plugin && plugin.as_deref() == Some(one.name())
                        });
                    }
                    self.add_trace(&meant, &(seen.ts, project), Sign::Path(place));
                }
            }
        }
    }

    fn add_similar_names(&mut self, mut missed: BTreeMap<Id, Millis>, index: &UsageIndex<'a>) {
        missed.retain(|called, _| index.inventory.named(called).next().is_none());
        for definition in index.inventory.working() {
            let close: Vec<_> = missed.iter().filter(|(called, _)| is_close(called, definition)).collect();
            // One failed call may be a typo. Several show that somebody wants it.
            let calls: u64 = close.iter().filter_map(|(called, _)| self.unknown_names.get(called)).sum();
            if let Some(ts) = close.iter().map(|(_, ts)| **ts).max().filter(|_| calls > 1) {
                self.add_trace(&with_its_plugin(definition, index), &(ts, None), Sign::SimilarName);
            }
        }
        // A switch of `deploy` also blocks `web:deploy`, and a later Claude Code may add prefixes of its own.
        let resolver = index.resolver.borrow();
        let prefixes: HashSet<&str> =
            index.inventory.plugins.iter().map(|plugin| plugin.prefix.as_str()).collect();
        let mut found = Vec::new();
        for (id, moments) in self.undefined.values().filter(|(id, _)| !is_bundled(id)) {
            if id.name.split_once(':').is_some_and(|(prefix, _)| !prefixes.contains(prefix)) {
                found.extend(moments.iter().map(|moment| (resolver.with_same_ending(id), moment.clone())));
            }
        }
        for (definitions, moment) in found {
            for definition in definitions {
                self.add_trace(&with_its_plugin(definition, index), &moment, Sign::SimilarName);
            }
        }
    }

    /// Flags such as `--setting-sources` and `--add-dir` change which definition of a name wins, and no
    /// transcript records them. The size of the listed text tells which one a session had.
    fn add_those_listed_instead(&mut self, index: &UsageIndex<'a>) -> Result<()> {
        let inventory = index.inventory;
        for credited in inventory.working() {
            let namesakes = inventory.named(&credited.key.id);
            let namesakes: Vec<&Definition> = namesakes
                .filter(|other| {
                    other.description().is_some() && other.context_tokens != credited.context_tokens
                })
                .collect();
            if namesakes.is_empty() {
                continue;
            }
            for (size, last_use) in self.last_use_by_listed_size(credited, index)? {
                for other in &namesakes {
                    let distance = size.abs_diff(other.context_tokens);
                    if distance <= inventory.scale.correct(1)
                        && distance < size.abs_diff(credited.context_tokens)
                    {
                        self.add_trace(&[other], &(last_use, None), Sign::ListedInstead);
                    }
                }
            }
        }
        Ok(())
    }

    /// For each size, in tokens, at which a session listed this definition's name: the last use that was credited to
    /// the definition during such a session.
    fn last_use_by_listed_size(
        &self,
        definition: &Definition,
        index: &UsageIndex<'a>,
    ) -> Result<BTreeMap<u64, Millis>> {
        let mut by_size = BTreeMap::new();
        let Some(usage) = self.usage_of(definition) else { return Ok(by_size) };
        let times: BTreeSet<Millis> = usage.recorded.iter().map(|(ts, _)| *ts).collect();
        let sessions = index.sessions()?;
        for session in &sessions.all {
            let AnsweredSession { began, newest, .. } = session.stored;
            let Some(&used) = times.range(began..=newest.max(began)).next_back() else { continue };
            let listings = session.changes.iter().map(|change| change.listing).collect();
            for bytes in sessions.listings.sizes_of(&definition.key.id, &listings) {
                let last = by_size.entry(index.inventory.scale.correct(tokens(bytes))).or_insert(used);
                *last = used.max(*last);
            }
        }
        Ok(by_size)
    }

    fn link_same_files(&mut self, index: &UsageIndex<'a>) {
        let mut by_file: HashMap<PathBuf, Vec<&Key>> = HashMap::default();
        for definition in index.inventory.working().filter(|definition| definition.source.plugin.is_none()) {
            // A link of its own can go without touching the file.
            let is_own_link = definition.own_path().is_some_and(Path::is_symlink);
            if let Some(real) = definition.real_own_path(index.env.reach).filter(|_| !is_own_link) {
                by_file.entry(real).or_default().push(&definition.key);
            }
        }
        for keys in by_file.values().filter(|keys| keys.len() > 1) {
            self.same_file.extend(keys.iter().map(|key| (*key, keys.clone())));
        }
    }
}

fn with_its_plugin<'a>(definition: &'a Definition, index: &UsageIndex<'a>) -> Vec<&'a Definition> {
    let plugin = definition.source.plugin.as_ref().map(|id| Id::new(Kind::Plugin, id));
    plugin.iter().flat_map(|id| index.inventory.named(id)).chain([definition]).collect()
}

/// Its file's name, or its own name apart from a plugin's prefix or a typo.
pub fn is_close(called: &Id, definition: &Definition) -> bool {
    if called.kind.namespace() != definition.kind().namespace()
        || definition.kind() == Kind::Mcp && tool_prefix(&called.name) == tool_prefix(definition.name())
    {
        return false;
    }
    let bare =
        |name: &str| name.rsplit(':').next().unwrap_or_default().to_lowercase().replace([' ', '_', '.'], "-");
    let file = definition.own_path().and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
    let called = bare(called.name.rsplit('/').next().unwrap_or_default().trim_end_matches(".md"));
    !called.is_empty() && called == bare(&file)
        || strsim::normalized_damerau_levenshtein(&called, &bare(definition.name())) >= 0.8
}
