//! Makes session summaries, and makes them again when what they rest on has changed.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};

use anyhow::Result;
use rayon::prelude::*;

use super::read::claude::FamilyFiles;
use super::read::claude::{SessionFiles, SourceFile};
use super::read::{Options, claude, dsh};
use super::rules;
use super::summary::Summary;
use super::trace::{Harness, SessionTrace};
use crate::config::Env;
use crate::history::store::Store;
use crate::history::store::summaries::SummaryKey;
use crate::history::sync::masking::masked_summary;
use crate::history::sync::{EventsByFile, Progress, fingerprint};
use crate::model::Actor;
use crate::sys::clock::{DAY, Millis};
use crate::sys::files::Stamp;
use crate::sys::stable_hash;
use crate::transcripts::claude::discover;
use crate::transcripts::dsh::Log;

/// Sessions in memory at once.
const BATCH: usize = 256;

pub struct Summaries {
    /// The newest last.
    pub sessions: Vec<Summary>,
    /// For each session that could not be read.
    pub errors: Vec<anyhow::Error>,
}

/// Everything that a trace of a stored session is read from.
pub fn sources(store: &Store, id: &str) -> Result<SessionFiles> {
    let family = family_files(store, &store.relatives(id)?, &mut EventsByFile::new())?;
    Ok(SessionFiles { id: id.into(), project: store.project_of(id)?, family })
}

fn family_files(
    store: &Store,
    ids: &BTreeSet<String>,
    events: &mut EventsByFile,
) -> Result<Arc<FamilyFiles>> {
    let (mut sessions, mut files) = (Vec::new(), Vec::new());
    for id in ids {
        sessions.extend(store.session(id)?);
        for (path, _) in store.files_of(id)? {
            if let Some(actor) = discover::actor_of(&path) {
                files.push(SourceFile {
                    events: events.remove(&path).into(),
                    path,
                    session: id.clone(),
                    actor,
                });
            }
        }
    }
    Ok(FamilyFiles::new(sessions, files))
}

/// The Claude Code sessions that did something during `time`. `events` are those that a sync has kept.
pub fn of_claude(
    store: &Store,
    mut events: EventsByFile,
    time: RangeInclusive<Millis>,
    env: Env<'_>,
    progress: Progress<'_>,
) -> Result<Summaries> {
    let settings = settings_hash(env);
    let sessions = store.sessions("", time.clone())?;
    let relatives = store.relatives_of_each(sessions.iter().map(|session| session.id.clone()).collect())?;
    let mut keys = Vec::new();
    for session in sessions.into_iter().filter(|session| session.has_transcript) {
        let files = store.files_of(&session.id)?;
        let mains = files.iter().filter(|(path, _)| discover::actor_of(path) == Some(Actor::Main));
        let mains: Vec<Stamp> = mains.map(|(_, stamp)| *stamp).collect();
        let is_over = env.now > store.session_head(&session.id)?.unwrap_or_default().deadline();
        let family = relatives
            .get(&session.id)
            .filter(|ids| ids.len() > 1)
            .map(|ids| (ids.len(), ids.first(), ids.last()));
        let inputs = (settings, mains, session.project, is_over, family);
        keys.push(SummaryKey {
            harness: Harness::Claude.into_str(),
            session: session.id,
            inputs: stable_hash(format!("{inputs:?}")) as i64,
            bytes: files.iter().map(|(_, stamp)| stamp.size).sum(),
        });
    }
    let mut shared: HashMap<&String, Weak<FamilyFiles>> = HashMap::new();
    let prepare = |id: &str| {
        let family = match relatives.get(id).and_then(|ids| Some((ids, ids.first()?))) {
            None => family_files(store, &[id.to_owned()].into(), &mut events)?,
            Some((ids, first)) => {
                let known = shared.get(first).and_then(Weak::upgrade);
                let family = known.map_or_else(|| family_files(store, ids, &mut events), Ok)?;
                shared.insert(first, Arc::downgrade(&family));
                family
            }
        };
        Ok(SessionFiles { id: id.into(), project: store.project_of(id)?, family })
    };
    Cache { store, harness: Harness::Claude, time, env, progress }.load(keys, prepare, claude::read)
}

/// The same for DeepSeek Harness, whose logs are not part of a sync.
pub fn of_dsh(
    store: &Store,
    logs: &[Log],
    time: RangeInclusive<Millis>,
    env: Env<'_>,
    progress: Progress<'_>,
) -> Result<Summaries> {
    let settings = settings_hash(env);
    let mut keys = Vec::new();
    let mut families = HashMap::new();
    for log in logs.iter().filter(|log| !log.is_subagent()) {
        let family = log.family(logs);
        let stamps: Vec<Stamp> = family.iter().filter_map(|log| Stamp::of(&log.path)).collect();
        let is_over = stamps.iter().all(|stamp| env.now - stamp.modified() > DAY);
        keys.push(SummaryKey {
            harness: Harness::Dsh.into_str(),
            session: log.header.id.clone(),
            inputs: stable_hash(format!("{:?}", (settings, &stamps, is_over))) as i64,
            bytes: stamps.iter().map(|stamp| stamp.size).sum(),
        });
        families.insert(log.header.id.clone(), family);
    }
    let cache = Cache { store, harness: Harness::Dsh, time, env, progress };
    cache.load(keys, |id| Ok(&families[id]), |family, options| dsh::read(family, options))
}

struct Cache<'a> {
    store: &'a Store,
    harness: Harness,
    time: RangeInclusive<Millis>,
    env: Env<'a>,
    progress: Progress<'a>,
}

impl Cache<'_> {
    /// `keys` are the sessions that can still be read.
    fn load<S: Send>(
        &self,
        keys: Vec<SummaryKey>,
        mut prepare: impl FnMut(&str) -> Result<S>,
        read: impl Fn(&S, Options<'_>) -> Result<SessionTrace> + Sync,
    ) -> Result<Summaries> {
        let mut all = self.store.summaries::<Summary>(self.harness.into_str(), *self.time.start())?;
        for (id, summary) in &mut all {
            // A pattern of the user's may have masked the id inside.
            if let Some(summary) = summary {
                summary.session_id.clone_from(id);
            }
        }
        let mut outdated = Vec::new();
        for key in keys {
            let is_undecodable = matches!(all.get(&key.session), Some(None));
            if is_undecodable || !self.store.has_summary(&key)? {
                outdated.push(key);
            }
        }
        outdated.sort_by_key(|key| std::cmp::Reverse(key.bytes));

        let options = Options { prices: self.env.prices, now: self.env.now, capture: Default::default() };
        let limits = &self.env.config.rules;
        let total = outdated.iter().map(|key| key.bytes).sum();
        let mut done = 0;
        let mut errors = Vec::new();
        for batch in outdated.chunks(BATCH) {
            let sources: Vec<S> = batch.iter().map(|key| prepare(&key.session)).collect::<Result<_>>()?;
            let summarise =
                |(key, source)| (key, read(&source, options).map(|trace| Summary::of(&trace, limits)));
            let mut made: Vec<(&SummaryKey, Summary)> = Vec::new();
            for (key, summary) in batch.iter().zip(sources).par_bridge().map(summarise).collect::<Vec<_>>() {
                done += key.bytes;
                match summary {
                    Ok(summary) => made.push((key, summary)),
                    Err(error) => errors.push(error),
                }
            }
            if !self.store.is_read_only {
                self.store.in_transaction(|| {
                    for (key, summary) in &made {
                        let json =
                            masked_summary(&serde_json::to_string(summary)?, &self.env.config.redactor);
                        self.store.save_summary(key, &json, summary.ended())?;
                    }
                    Ok(())
                })?;
            }
            all.extend(made.into_iter().map(|(key, summary)| (key.session.clone(), Some(summary))));
            (self.progress)(done, total);
        }

        let mut sessions: Vec<Summary> =
            all.into_values().flatten().filter(|summary| self.is_listed(summary)).collect();
        sessions.sort_by_cached_key(|summary| (summary.ended(), summary.session_id.clone()));
        Ok(Summaries { sessions, errors })
    }

    fn is_listed(&self, summary: &Summary) -> bool {
        summary.ended().unwrap_or(0) >= *self.time.start()
            && summary.began().is_none_or(|began| began <= *self.time.end())
            && (summary.model_request_count > 0 || !summary.findings.is_empty())
    }
}

fn settings_hash(env: Env<'_>) -> u64 {
    stable_hash(format!("{} {} {:?}", rules::VERSION, fingerprint(env), env.config.rules))
}
