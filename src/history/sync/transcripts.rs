//! Reads the transcripts that have changed, and merges what they say into the store.

use std::collections::HashSet;
use std::io;
use std::sync::mpsc;

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use super::masking::Mask;
use super::{Ingest, OnProgress};
use crate::history::join;
use crate::history::store::cursors::LastRead;
use crate::history::store::requests::Requests;
use crate::history::traces;
use crate::model::Actor;
use crate::model::listing::Listing;
use crate::model::startup::{Opening, StartupPart};
use crate::sys::clock::Millis;
use crate::sys::files;
use crate::transcripts::claude::discover::{FileKind, Transcript};
use crate::transcripts::claude::facts::{Facts, Span};
use crate::transcripts::claude::scan;
use crate::transcripts::claude::scan::{Cursor, PARSER_VERSION, ReadFrom, Scan};

/// Below this, threads cost more than they save.
const PARALLEL_FROM: u64 = 2 << 20;

/// Events take about a tenth of their transcript's size in memory. Files beyond this are read twice.
const KEEPS_EVENTS_OF: u64 = 1 << 30;

#[derive(Default)]
struct Unread {
    files: usize,
    bytes: u64,
}

pub struct Job {
    pub file: Transcript,
    pub start: ReadFrom,
    pub new_bytes: u64,
}

/// Marks the files that were written since `since` and are read from their start, so that their events stay in
/// memory for the reports. It stops at [`KEEPS_EVENTS_OF`] bytes of transcript.
pub fn keep_events(jobs: &mut [Job], since: Millis) {
    let mut room = KEEPS_EVENTS_OF;
    for job in jobs {
        let is_recent = job.file.stamp.modified() >= since;
        if matches!(job.start, ReadFrom::Beginning)
            && job.file.kind.has_messages()
            && is_recent
            && job.new_bytes <= room
        {
            room -= job.new_bytes;
            job.start = ReadFrom::WithEvents;
        }
    }
}

impl Ingest<'_> {
    /// The files that need reading, the largest first. Every file is taken out of `last_reads`.
    pub fn jobs(
        &mut self,
        files: Vec<Transcript>,
        last_reads: &mut HashMap<String, LastRead>,
    ) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for mut file in files {
            self.synced.files_found += u64::from(file.kind.has_messages());
            let mut start = ReadFrom::Beginning;
            let mut new_bytes = file.stamp.size;
            if let Some(last) = last_reads.remove(&*file.path.to_string_lossy()) {
                let can_unmask = last.is_withheld && !self.env.config.redactor.withholds_free_text();
                if last.parser < PARSER_VERSION || can_unmask {
                    start = ReadFrom::Correction;
                } else if last.stamp == file.stamp {
                    continue;
                } else if let Some(stored) = self.store.cursor(&file.path)? {
                    file.session = file.session.or(stored.session);
                    if let Some(cursor) = stored.cursor {
                        new_bytes = new_bytes.saturating_sub(cursor.position.offset);
                        start = ReadFrom::After(cursor);
                    }
                }
            }
            jobs.push(Job { file, start, new_bytes });
        }
        jobs.sort_by(|a, b| (b.new_bytes, &a.file.path).cmp(&(a.new_bytes, &b.file.path)));
        Ok(jobs)
    }

    /// A sync's reading. Each session is joined as soon as its files are in, while others are being read.
    pub fn read_and_join(&mut self, mut jobs: Vec<Job>, progress: OnProgress<'_>) -> Result<()> {
        let total: u64 = jobs.iter().map(|job| job.new_bytes).sum();
        let mut unread: HashMap<Option<String>, Unread> = HashMap::default();
        for job in &jobs {
            let session = unread.entry(job.file.session.clone()).or_default();
            session.files += 1;
            session.bytes += job.new_bytes;
        }
        // Files of at least 1/32 of all bytes come first, so that none is left to the end, alone on one thread. Then
        // come the smallest sessions, which are mostly work for the one thread that stores. A session's files stay together.
        jobs.sort_by_cached_key(|job| {
            (job.new_bytes < total / 32, unread[&job.file.session].bytes, job.file.session.clone())
        });

        let mut done = 0;
        self.read_all(jobs, |ingest, file, bytes| {
            done += bytes;
            progress(done, total);
            let session = unread.entry(file.session.clone()).or_default();
            session.files -= 1;
            match &file.session {
                Some(id) if session.files == 0 && total >= PARALLEL_FROM => ingest.join_if_alone(id),
                _ => Ok(()),
            }
        })
    }

    /// `after` is told of each file that has been stored, and its new bytes.
    pub fn read_all(
        &mut self,
        jobs: Vec<Job>,
        mut after: impl FnMut(&mut Self, &Transcript, u64) -> Result<()>,
    ) -> Result<()> {
        let total: u64 = jobs.iter().map(|job| job.new_bytes).sum();
        if jobs.is_empty() {
            return Ok(());
        }
        let read = |job: Job| (job.new_bytes, scan::scan(&job.file, job.start, u64::MAX), job.file);
        let store = |(bytes, scan, file)| {
            self.store_scan(&file, scan)?;
            after(self, &file, bytes)
        };
        if jobs.len() < 2 || total < PARALLEL_FROM {
            return jobs.into_iter().map(read).try_for_each(store);
        }
        let (sender, results) = mpsc::sync_channel(256);
        std::thread::scope(|scope| {
            scope
                .spawn(move || jobs.into_iter().par_bridge().try_for_each(|job| sender.send(read(job)).ok()));
            results.into_iter().try_for_each(store)
        })
    }

    pub fn store_scan(&mut self, file: &Transcript, scan: io::Result<Scan>) -> Result<()> {
        let Scan { mut found, mut cursor, skips, bytes, is_from_beginning, corrected_times, events, .. } =
            match scan {
                Ok(scan) => scan,
                Err(error) if files::is_absent(&error) => return Ok(()),
                Err(error) => {
                    self.synced.skips.add(&file.path, 0, error);
                    self.unreadable.push(file.path.clone());
                    return Ok(());
                }
            };
        // Before the cursor is saved, so that a kill loses none.
        traces::append(std::mem::take(&mut found.traces), self.env)?;
        found.mask(&self.env.config.redactor);
        cursor.memory.mask(&self.env.config.redactor);
        self.synced.files_read += u64::from(file.kind.has_messages());
        self.synced.bytes_read += bytes;
        self.synced.events.extend(events.map(|events| (file.path.clone(), events)));
        if found.session.is_none() {
            // With no session to file its facts under, the file must be read from the start next time.
            cursor = Cursor { stamp: cursor.stamp, ..Cursor::default() };
        }
        let is_withheld = self.env.config.redactor.withholds_free_text();
        self.store.save_cursor(&file.path, found.session.as_deref(), &cursor, skips.count, is_withheld)?;
        let is_damaged = skips.has_damage();
        self.synced.skips.absorb(skips);

        let Some(id) = found.session else { return Ok(()) };
        let actor = &file.actor;
        self.merge_span(&id, found.span, file.kind == FileKind::Main && is_from_beginning)?;
        if is_damaged {
            self.store.mark_damaged(&id)?;
        }
        if let Some(meta) = &found.facts.meta {
            self.note_if_unsaved(file, &id, meta)?;
        }
        self.merge_facts(&id, actor, found.facts, &corrected_times)?;
        if file.kind.has_messages() {
            self.merge_requests(&id, actor, found.requests, is_from_beginning, &corrected_times)?;
            self.merge_listings(&id, actor, &found.listings, &corrected_times)?;
            self.merge_uses(&id, actor, found.uses, &corrected_times)?;
            self.merge_opening(&id, actor, found.opening, is_from_beginning)?;
            for ts in found.compactions {
                self.store.add_compaction(&id, ts)?;
            }
            for (ts, limit) in found.limits {
                self.store.add_limit_refusal(&id, actor, ts, limit)?;
            }
            for run in &found.hook_runs {
                self.store.add_hook_run(&id, run)?;
            }
        }
        Ok(())
    }

    fn merge_span(&mut self, id: &str, found: Span, is_read_whole: bool) -> Result<()> {
        let before = self.store.session_head(id)?.unwrap_or_default().span;
        let mut span = before.clone();
        span.merge(found);
        self.store.save_span(id, &span, is_read_whole)?;
        let roots = span.roots.iter().map(|root| format!("root {root}"));
        let sessions =
            span.origins.iter().map(String::as_str).chain([id]).map(|one| format!("session {one}"));
        self.store.add_links(id, roots.chain(sessions))?;
        let has_moved = span.cwd != before.cwd || span.checkout != before.checkout;
        if has_moved {
            self.place(id, &span)?;
            self.move_uses(id)?;
        }
        if has_moved || span.began != before.began || span.origins != before.origins {
            self.store.mark_changed(id)?;
        }
        Ok(())
    }

    fn merge_facts(
        &self,
        id: &str,
        actor: &Actor,
        mut found: Facts,
        corrected: &HashSet<Millis>,
    ) -> Result<()> {
        if found == Facts::default() && corrected.is_empty() {
            return Ok(());
        }
        self.store.add_links(id, join::link_keys(id, actor, &found))?;
        // Requests have a table of their own, so they are taken out of the facts.
        let has_new_requests = !std::mem::take(&mut found.work.requests).is_empty();
        let mut facts = self.store.facts(id, actor)?;
        facts.delete_at(corrected);
        // `session_agents` have no time, so `delete_at` misses them. An earlier read may have stored them masked.
        if !corrected.is_empty() && !found.session_agents.is_empty() {
            facts.session_agents.clear();
        }
        facts.merge(found);
        if self.store.save_facts(id, actor, &facts)? || has_new_requests {
            self.store.mark_changed(id)?;
        }
        Ok(())
    }

    fn merge_requests(
        &self,
        id: &str,
        actor: &Actor,
        mut found: Requests,
        is_from_beginning: bool,
        corrected: &HashSet<Millis>,
    ) -> Result<()> {
        // A file that is read again would otherwise have its requests stored twice.
        if is_from_beginning {
            for (key, request) in self.store.take_requests(id, actor)? {
                if !corrected.contains(&request.ts) {
                    request.merge_into(&mut found, key);
                }
            }
        }
        self.store.add_requests(id, actor, found)
    }

    fn merge_opening(&self, id: &str, actor: &Actor, found: Opening, is_from_beginning: bool) -> Result<()> {
        // Older transcripts have only the prompt, which explains nothing.
        if !found.has_snapshot && found.parts.keys().all(|part| *part == StartupPart::Other) {
            return Ok(());
        }
        let mut opening =
            if is_from_beginning { None } else { self.store.opening(id, actor)? }.unwrap_or_default();
        opening.merge(found);
        self.store.save_opening(id, actor, &opening)
    }

    fn merge_listings(
        &mut self,
        id: &str,
        actor: &Actor,
        found: &[(Millis, Listing)],
        corrected: &HashSet<Millis>,
    ) -> Result<()> {
        if !corrected.is_empty() {
            self.store.delete_offers(id, actor, corrected)?;
        }
        for (ts, listing) in found {
            let listing = self.store.save_listing(listing, &mut self.known_entries)?;
            self.store.add_offer(id, actor, *ts, listing)?;
        }
        Ok(())
    }
}
