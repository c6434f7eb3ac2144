//! Evidence in history: the uses of each definition, and the summary's numbers.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::{Listings, Sources};
use crate::inventory::{Caller, Definition, Key, Resolver};
use crate::model::Kind;
use crate::model::invocation::Invocation;
use crate::review::evidence::Evidence;
use crate::review::overview::{Overview, Selection, Totals};
use crate::store::Filter;
use crate::sys::clock::{DAY, Millis, Window};
use crate::usage::tally::RunStats;

impl<'a> Sources<'a> {
    pub(super) fn resolver(&self) -> Result<Resolver<'a>> {
        Ok(Resolver::new(self.inventory, self.env, self.store.first_seen()?))
    }

    /// Every use counts, even one dated after the clock: `--now` must not make a thing idle.
    pub(super) fn uses(&self, listings: &Listings) -> Result<HashMap<&'a Key, Evidence>> {
        let now = self.env.now;
        let mut resolver = self.resolver()?;
        let mut all: HashMap<&Key, Evidence> = HashMap::new();
        for (key, time) in self.last_uncounted_uses(&mut resolver, Millis::MAX)? {
            all.entry(key).or_default().last_used = Some(time.min(now));
        }
        let recent = now - i64::from(self.env.config.prune.hold_days) * DAY..=self.env.horizon;
        self.store.each_run(Millis::MIN..=Millis::MAX, |run| {
            for definition in resolver.resolve(Kind::Agent, run.agent, caller(run), run.ts) {
                let evidence = all.entry(&definition.key).or_default();
                evidence.last_used = evidence.last_used.max(Some(run.ts.min(now)));
                if recent.contains(&run.ts) {
                    evidence.recent.add(run);
                }
            }
        })?;
        self.each_use(listings, Millis::MIN..=Millis::MAX, |line, resolved| {
            for definition in resolved.definitions.iter().filter(|_| line.counts()) {
                let evidence = all.entry(&definition.key).or_default();
                evidence.last_used = evidence.last_used.max(Some(line.ts.min(now)));
                evidence.recent.calls += u64::from(recent.contains(&line.ts));
            }
        })?;
        for (key, time) in self.counted_by_the_client()? {
            let evidence = all.entry(key).or_default();
            evidence.last_used = evidence.last_used.max(Some(time.min(now)));
        }
        Ok(all)
    }

    /// When each definition was last seen at work with no ledger line to show for it.
    fn last_uncounted_uses(
        &self,
        resolver: &mut Resolver<'a>,
        until: Millis,
    ) -> Result<HashMap<&'a Key, Millis>> {
        let mut last = HashMap::new();
        for seen in self.store.uncounted_uses(until)? {
            let caller = Caller::in_session(&seen.cwd, &seen.project);
            for definition in resolver.resolve(seen.id.kind, &seen.id.name, caller, seen.ts) {
                keep_latest(&mut last, &definition.key, seen.ts);
            }
        }
        Ok(last)
    }

    /// The runs that count for a definition.
    pub fn runs_of(&self, definition: &Definition, since: Millis) -> Result<Vec<Invocation>> {
        let mut resolver = self.resolver()?;
        let mut counts = |run: &RunStats<'_>| {
            resolver
                .resolve(Kind::Agent, run.agent, caller(run), run.ts)
                .iter()
                .any(|meant| meant.key == definition.key)
        };
        let mut names: Vec<String> = Vec::new();
        self.store.each_run(since..=self.env.now, |run| {
            if !names.iter().any(|name| name == run.agent) && counts(run) {
                names.push(run.agent.into());
            }
        })?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut runs =
            self.store.invocations(&Filter { agents: &names, ..Filter::during(since..=self.env.now) })?;
        runs.retain(|run| counts(&RunStats::from(run)));
        Ok(runs)
    }

    pub fn overviews(&self, windows: &[Window], selection: &Selection<'_>) -> Result<Vec<Overview<'a>>> {
        let now = self.env.now;
        let project = selection.project.map(|project| self.env.places.shorten(project));
        let project = project.map(|project| self.env.config.redactor.mask(&project).into_owned());
        let mut resolver = self.resolver()?;
        let mut last_used = self.last_uncounted_uses(&mut resolver, self.env.horizon)?;
        let mut totals: Vec<_> = windows.iter().map(|window| (window, Totals::default())).collect();
        let earliest = windows.iter().map(|window| window.start(now)).min().unwrap_or(now);
        self.store.each_run(earliest..=self.env.horizon, |run| {
            for definition in resolver.resolve(Kind::Agent, run.agent, caller(run), run.ts) {
                keep_latest(&mut last_used, &definition.key, run.ts);
            }
            let is_selected = project.as_ref().is_none_or(|project| ran_in(run, project))
                && selection.origin.is_none_or(|origin| run.origin == Some(origin));
            for (window, totals) in &mut totals {
                if is_selected && (window.start(now)..=now).contains(&run.ts) {
                    totals.add(run);
                }
            }
        })?;

        let history_starts = self.store.reaches_back_to()?;
        let mut agents: Vec<&Definition> =
            self.inventory.agents().filter(|definition| definition.agent().is_some()).collect();
        if let Some(project) = selection.project {
            let switches = self.inventory.switches.at(Some(project));
            agents.retain(|definition| {
                (definition.is_loaded_in(project) && switches.offers(definition))
                    || definition.path().starts_with(project)
            });
        }
        let mut overviews = Vec::new();
        for (window, totals) in totals {
            let start = window.start(now);
            let mut unused = agents.clone();
            unused.retain(|definition| last_used.get(&definition.key).is_none_or(|last| *last < start));
            let history_starts = history_starts.filter(|first| (start..=now).contains(first));
            overviews.push(Overview::new(window.clone(), totals, unused, history_starts));
        }
        Ok(overviews)
    }
}

fn keep_latest<'a>(last: &mut HashMap<&'a Key, Millis>, key: &'a Key, time: Millis) {
    let known = last.entry(key).or_insert(time);
    *known = time.max(*known);
}

pub(super) fn caller<'a>(run: &RunStats<'a>) -> Caller<'a> {
    Caller { cwd: run.cwd, project: run.project, is_anywhere: run.is_imported }
}

fn ran_in(run: &RunStats<'_>, project: &str) -> bool {
    match run.project {
        Some(ran_in) => ran_in == project,
        None => run.cwd.is_some_and(|cwd| Path::new(cwd).starts_with(project)),
    }
}
