//! Makes session summaries, and makes them again when what they rest on has changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};

use anyhow::Result;
use rayon::prelude::*;

use super::read::claude::FamilyFiles;
use super::read::claude::{SessionFiles, SourceFile};
use super::read::{Options, claude, dsh};
use super::rules;
use super::summary::{IntegrityRow, SessionSummary};
use super::trace::{Harness, SessionTrace};
use crate::config::Env;
use crate::cost;
use crate::history::projects::ProjectNames;
use crate::history::store::Store;
use crate::history::store::spend::BilledSession;
use crate::history::store::summaries::{SummaryKey, WantedSummaries};
use crate::history::sync::masking::masked_summary;
use crate::history::sync::{EventsByFile, OnProgress, fingerprint};
use crate::model::Actor;
use crate::sys::clock::{self, DAY, Millis};
use crate::sys::files::Stamp;
use crate::sys::stable_hash;
use crate::transcripts::claude::discover;
use crate::transcripts::dsh::Log;

/// Sessions in memory at once.
const BATCH: usize = 256;

pub struct Summaries {
    /// The newest last.
    pub sessions: Vec<SessionSummary>,
    /// For each session that could not be read.
    pub errors: Vec<anyhow::Error>,
}

pub fn sources(store: &Store, env: Env<'_>, id: &str) -> Result<SessionFiles> {
    let family = family_files(store, &store.relatives(id)?, &mut EventsByFile::new())?;
    let bill = cost::sessions::bills(store, env, store.billed_session(id)?.into_iter().collect())?.remove(id);
    Ok(SessionFiles { id: id.into(), project: store.project_of(id)?, family, bill })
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
    wanted: WantedSummaries,
    env: Env<'_>,
    progress: OnProgress<'_>,
) -> Result<Summaries> {
    let settings = settings_hash(env);
    let mut sessions = store.sessions("", time.clone())?;
    sessions.retain(|session| session.has_transcript);
    let relatives = store.relatives_of_each(sessions.iter().map(|session| session.id.clone()).collect())?;
    let mut billed = store.billed_sessions(*time.start())?;
    billed.retain(|session| session.began <= *time.end());
    let bills_of = |ids: HashSet<&String>| {
        let sessions = billed.iter().filter(|session| ids.contains(&session.id));
        cost::sessions::bills(store, env, sessions.cloned().collect())
    };
    let mut bills = bills_of(sessions.iter().map(|session| &session.id).collect())?;
    let mut keys = Vec::new();
    for session in sessions {
        let files = store.files_of(&session.id)?;
        // The findings name their file, so a transcript that has moved is read again.
        let mains: Vec<_> =
            files.iter().filter(|(path, _)| discover::actor_of(path) == Some(Actor::Main)).collect();
        let is_over = env.now > store.session_head(&session.id)?.unwrap_or_default().deadline();
        let family = relatives
            .get(&session.id)
            .filter(|ids| ids.len() > 1)
            .map(|ids| (ids.len(), ids.first(), ids.last()));
        let last_inherited = bills.get(&session.id).and_then(|bill| bill.last_inherited);
        let inputs = (settings, mains, session.project, is_over, family, last_inherited);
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
        Ok(SessionFiles {
            id: id.into(),
            project: store.project_of(id)?,
            family,
            bill: bills.get(id).cloned(),
        })
    };
    let mut found = Cache { store, harness: Harness::Claude, time: time.clone(), wanted, env, progress }
        .load(keys, prepare, claude::read)?;

    if wanted == WantedSummaries::All {
        let summarised: HashSet<String> =
            found.sessions.iter().map(|summary| summary.session_id.clone()).collect();
        for session in billed.iter().filter(|session| !summarised.contains(&session.id)) {
            found.sessions.push(summary_without_transcript(session));
        }
    } else {
        // History gave only the wanted ones, but those that had to be made anew have joined them.
        found.sessions.retain(|summary| summary.serious_findings().next().is_some());
    }
    let expired =
        found.sessions.iter().map(|summary| &summary.session_id).filter(|id| !bills.contains_key(*id));
    bills.extend(bills_of(expired.collect())?);
    let mut projects = ProjectNames::new(env);
    for summary in &mut found.sessions {
        summary.project = summary.project.take().map(|project| projects.of_stored(&project).to_string());
        if let Some(bill) = bills.get(&summary.session_id) {
            summary.take_bill(bill);
        }
    }
    Ok(found.listed_during(&time))
}

/// The hook records a session's requests, but its transcript may expire before anything summarises it.
fn summary_without_transcript(session: &BilledSession) -> SessionSummary {
    SessionSummary {
        session_id: session.id.clone(),
        source: Harness::Claude.into_str().into(),
        project: session.project.clone(),
        started_at: Some(clock::iso(session.began)),
        ended_at: Some(clock::iso(session.newest)),
        session_duration_ms: session.newest.saturating_sub(session.began).max(0) as u64,
        completion_status: "unknown".into(),
        integrity: IntegrityRow { expired_unsummarised: true, ..IntegrityRow::default() },
        ..SessionSummary::default()
    }
}

impl Summaries {
    /// Keeps those that did something during `time`, and sorts them.
    fn listed_during(mut self, time: &RangeInclusive<Millis>) -> Self {
        self.sessions.retain(|summary| {
            summary.ended().unwrap_or(0) >= *time.start()
                && summary.began().is_none_or(|began| began <= *time.end())
                && (summary.model_request_count > 0
                    || summary.total_tokens > 0
                    || !summary.findings.is_empty())
        });
        self.sessions.sort_by_cached_key(|summary| (summary.ended(), summary.session_id.clone()));
        self
    }
}

/// The same for DeepSeek Harness, whose logs are not part of a sync.
pub fn of_dsh(
    store: &Store,
    logs: &[Log],
    time: RangeInclusive<Millis>,
    env: Env<'_>,
    progress: OnProgress<'_>,
) -> Result<Summaries> {
    let settings = settings_hash(env);
    let mut keys = Vec::new();
    let mut families = HashMap::new();
    for log in logs.iter().filter(|log| !log.is_subagent()) {
        let family = log.family(logs);
        let stamps: Vec<Stamp> = family.iter().filter_map(|log| Stamp::read(&log.path)).collect();
        let is_over = stamps.iter().all(|stamp| env.now - stamp.modified() > DAY);
        keys.push(SummaryKey {
            harness: Harness::Dsh.into_str(),
            session: log.header.id.clone(),
            inputs: stable_hash(format!("{:?}", (settings, &stamps, is_over))) as i64,
            bytes: stamps.iter().map(|stamp| stamp.size).sum(),
        });
        families.insert(log.header.id.clone(), family);
    }
    let cache = Cache {
        store,
        harness: Harness::Dsh,
        time: time.clone(),
        wanted: WantedSummaries::All,
        env,
        progress,
    };
    Ok(cache
        .load(keys, |id| Ok(&families[id]), |family, options| dsh::read(family, options))?
        .listed_during(&time))
}

struct Cache<'a> {
    store: &'a Store,
    harness: Harness,
    time: RangeInclusive<Millis>,
    wanted: WantedSummaries,
    env: Env<'a>,
    progress: OnProgress<'a>,
}

impl Cache<'_> {
    /// `keys` are the sessions that can still be read.
    fn load<S: Send>(
        &self,
        keys: Vec<SummaryKey>,
        mut prepare: impl FnMut(&str) -> Result<S>,
        read: impl Fn(&S, Options<'_>) -> Result<SessionTrace> + Sync,
    ) -> Result<Summaries> {
        let mut all = self.store.summaries::<SessionSummary>(
            self.harness.into_str(),
            *self.time.start(),
            self.wanted,
        )?;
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
            let summarise = |(key, source)| {
                (key, read(&source, options).map(|trace| SessionSummary::new(&trace, limits)))
            };
            let mut made: Vec<(&SummaryKey, SessionSummary)> = Vec::new();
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

        Ok(Summaries { sessions: all.into_values().flatten().collect(), errors })
    }
}

fn settings_hash(env: Env<'_>) -> u64 {
    stable_hash(format!("{} {} {:?}", rules::VERSION, fingerprint(env), env.config.rules))
}
