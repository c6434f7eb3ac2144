//! Puts together what each item weighs, what it cost in context, and how often it was used.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::listing_cost::{Charge, ListingCost, Sent};
use super::rows;
use super::rows::{ContextCosts, LoadState, Row};
use crate::config::project::Located;
use crate::config::{prices, project};
use crate::history::requests::{self, Payer};
use crate::inventory::{Definition, Key, is_bundled};
use crate::model::{Actor, Id, Kind};
use crate::prune::{Review, verdict};
use crate::sys::clock::{Millis, Window};
use crate::sys::files::are_nested;
use crate::usage::UsageIndex;
use crate::usage::sessions::ListedSession;
use crate::usage::uses::Moment;

/// What to account for.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub window: &'a Window,
    /// The root of the one project whose sessions count.
    pub project: Option<&'a Path>,
    /// The totals are about this folder if sessions ran here, and else about the newest session's.
    pub cwd: &'a Path,
}

/// The sessions of history, replayed.
#[derive(Default)]
struct Replay<'a> {
    /// By folder, since that decides which definition a listed name was.
    folders: BTreeMap<Option<PathBuf>, (Option<Located>, ListingCost<'a>)>,
    /// The session that the totals describe.
    newest: Option<(Millis, Option<Located>)>,
    sessions: u64,
    is_lower_bound: bool,
}

/// The rows, while they are being filled in.
struct Rows<'a> {
    defined: HashMap<&'a Key, Row<'a>>,
    undefined: HashMap<Id, Row<'a>>,
}

/// A row for each item of the review, and for what sessions had that is in no known folder.
pub fn footprint<'a>(
    index: &'a UsageIndex<'_>,
    review: &'a Review<'a>,
    question: Question<'_>,
) -> Result<ContextCosts<'a>> {
    let start = question.window.start(index.env.now);
    let mut rows = Rows { defined: HashMap::new(), undefined: HashMap::new() };
    for item in &review.items {
        let mut row = Row::new(item.definition.key.id.clone(), Some(item));
        let here = question.project.and_then(|root| item.evidence.by_project.get(root));
        row.last_used = match question.project {
            Some(_) => here.and_then(|here| here.last_used),
            None => item.evidence.last_used,
        };
        // A use in another project leaves a trace there, which says nothing of this one.
        let last_trace = here.map_or(&item.evidence.last_trace, |here| &here.last_trace);
        row.last_trace = last_trace.as_ref().map(|(ts, _)| *ts);
        row.idle_in = verdict::idle_in(item, review.limits, index.env.now);
        rows.defined.insert(&item.definition.key, row);
    }
    count_uses(index, &mut rows, question.window, question.project)?;
    let replay = replay(index, question)?;
    share_out(index, &replay, &mut rows);

    let (newest, here) = replay.newest.unzip();
    let here = here.flatten().unwrap_or_else(|| {
        project::locate(question.project.unwrap_or(question.cwd), &index.env.places.home, index.env.reach)
    });
    let mut rows: Vec<Row> = rows.defined.into_values().chain(rows.undefined.into_values()).collect();
    rows.sort_by_key(|row| row.definition().map(|definition| (definition.path(), &definition.key.section)));
    // What was archived or deleted since the newest session is not in the next one.
    let once_defined = index.names_ever_defined();
    for row in &mut rows {
        row.context_tokens = row.sent.map_or(0, |sent| index.inventory.scale.tokens(sent.bytes));
        match row.definition() {
            Some(definition) => place(index, row, definition, &here, question.project.is_some()),
            None => {
                let is_gone = once_defined.contains(&row.id.name) && !is_bundled(&row.id);
                row.is_in_context = !is_gone && row.sent.is_some_and(|sent| Some(sent.ts) == newest);
            }
        }
        if row.state == LoadState::On && row.sent.is_some_and(|sent| sent.failing.is_some()) {
            row.state = LoadState::Failing;
        }
    }
    rows.retain(|row| row.item.is_some() || row.is_in_context || row.uses > 0);
    if let Some(root) = question.project {
        let is_near = |folder: &PathBuf| are_nested(root, folder);
        rows.retain(|row| {
            row.definition().and_then(|definition| definition.source.project.as_ref()).is_none_or(is_near)
        });
    }
    rows::settle(&mut rows, start);
    for row in &mut rows {
        row.carrying_usd = prices::round(row.carrying_usd);
    }
    Ok(ContextCosts {
        window: question.window.clone(),
        rows,
        folder: here.folder,
        scale: index.inventory.scale,
        sessions: replay.sessions,
        is_lower_bound: replay.is_lower_bound,
    })
}

/// Says whether it loads, and whether a session started `here` gets it.
fn place(
    index: &UsageIndex<'_>,
    row: &mut Row<'_>,
    definition: &Definition,
    here: &Located,
    only_here: bool,
) {
    let is_on_here = index.inventory.switches.at(Some(&here.folder)).is_on(definition);
    let is_hidden_here = || {
        index
            .inventory
            .named(&definition.key.id)
            .any(|other| other.hides(definition) && index.inventory.wins_at(other, Some(here)))
    };
    // With no session that was sent a server, this folder is all there is to go by.
    let is_unsent = definition.kind() == Kind::Mcp && definition.is_everywhere() && row.context_tokens == 0;
    row.state = if definition.is_broken() {
        LoadState::Broken
    } else if definition.is_disabled() || (only_here || is_unsent) && !is_on_here {
        LoadState::Disabled
    } else if index.inventory.shadowed_by(definition).is_some() || only_here && is_hidden_here() {
        LoadState::Shadowed
    } else {
        LoadState::On
    };
    if row.state != LoadState::On {
        row.context_tokens = 0;
        return;
    }
    let is_unlisted = definition.skill().is_some_and(|skill| skill.typed_only.is_some());
    if row.context_tokens == 0 || is_unlisted {
        row.context_tokens = definition.context_tokens;
    }
    row.is_in_context = is_on_here && index.inventory.wins_at(definition, Some(here));
}

fn count_uses<'a>(
    index: &'a UsageIndex<'_>,
    rows: &mut Rows<'a>,
    window: &Window,
    root: Option<&Path>,
) -> Result<()> {
    let uses = index.uses()?;
    let count = |row: &mut Row<'_>, moments: &[Moment]| {
        for (ts, project) in moments {
            if window.range(index.env.now).contains(ts)
                && root.is_none_or(|root| project.as_deref() == Some(root))
            {
                row.uses += 1;
                row.last_used = row.last_used.max(Some(*ts));
            }
        }
    };
    for (id, moments) in uses.undefined.values() {
        count(rows.undefined(id.clone()), moments);
    }
    for row in rows.defined.values_mut() {
        if let Some(usage) = row.definition().and_then(|definition| uses.usage_of(definition)) {
            count(row, &usage.recorded);
        }
    }
    Ok(())
}

fn replay<'a>(index: &'a UsageIndex<'_>, question: Question<'_>) -> Result<Replay<'a>> {
    let (time, root) = (question.window.range(index.env.now), question.project);
    let current = project::locate(question.cwd, &index.env.places.home, index.env.reach);
    let nearness = |here: &Option<Located>| {
        let here = here.as_ref();
        (
            here.is_some_and(|here| here.folder == current.folder),
            here.is_some_and(|here| here.root == current.root),
        )
    };
    let mut replay = Replay::default();
    let listings = index.sessions()?;
    let mut sessions: Vec<&ListedSession> = listings.all.iter().collect();
    sessions.sort_by_key(|session| session.stored.newest);
    let mut charges_by_transcript: HashMap<(String, Actor), Vec<Charge>> = HashMap::new();
    let mut unpriced_sessions = HashSet::new();
    requests::each_family(index.store, index.env.prices, time.clone(), |family| {
        for conversation in &family.conversations {
            let session = &family.sessions[conversation.session].id;
            let mut charges = Vec::new();
            for priced in &conversation.requests {
                let counts = priced.payer != Payer::Copy && time.contains(&priced.request.ts);
                if counts && priced.rates.is_none() {
                    unpriced_sessions.insert(session.clone());
                }
                charges.push(Charge::new(&priced.request, priced.rates.filter(|_| counts)));
            }
            charges_by_transcript.insert((session.clone(), conversation.actor.clone()), charges);
        }
    })?;
    // Of the time before the window, all that matters is what each folder was sent last.
    let mut later_folders = HashSet::new();
    sessions.reverse();
    sessions.retain(|session| {
        let folder = session.here.as_ref().map(|here| &here.folder);
        !session.changes.is_empty()
            && (later_folders.insert(folder) || session.stored.newest >= *time.start())
    });
    for ListedSession { stored: session, here, changes: offers, .. } in sessions.into_iter().rev() {
        let here = here.as_deref().cloned();
        if root.is_some_and(|root| here.as_ref().is_none_or(|here| here.root != root)) {
            continue;
        }
        replay.is_lower_bound |= unpriced_sessions.contains(&session.id);
        replay.sessions += u64::from(session.newest >= *time.start() && session.began <= *time.end());
        if replay.newest.as_ref().is_none_or(|(_, known)| nearness(known) <= nearness(&here)) {
            replay.newest = Some((session.newest, here.clone()));
        }
        let folder = here.as_ref().map(|here| here.folder.clone());
        let fresh = || (here, ListingCost::new(&listings.listings));
        let (_, carrying) = replay.folders.entry(folder).or_insert_with(fresh);
        for transcript in offers.chunk_by(|a, b| a.actor == b.actor) {
            let actor = &transcript[0].actor;
            let charges =
                charges_by_transcript.remove(&(session.id.clone(), actor.clone())).unwrap_or_default();
            let mut changes: Vec<(Millis, i64)> =
                transcript.iter().map(|offer| (offer.ts, offer.listing)).collect();
            changes.sort_by_key(|(ts, id)| {
                (*ts, listings.listings.get(*id).is_some_and(|listing| !listing.is_initial))
            });
            let held = carrying.add_transcript(&changes, &charges);
            if *actor == Actor::Main {
                carrying.add_ending(held, session.newest);
            }
        }
    }
    Ok(replay)
}

/// Gives the cost and size of each listed name to the definition that it stood for.
fn share_out<'a>(index: &'a UsageIndex<'_>, replay: &Replay<'_>, rows: &mut Rows<'a>) {
    let described = replay.newest.as_ref().map(|(ts, _)| *ts);
    let rank = |sent: Sent| (Some(sent.ts) == described, sent.ts);
    for (here, carrying) in replay.folders.values() {
        let meant = |id: &Id| {
            let loaded = index
                .inventory
                .named(id)
                .find(|definition| index.inventory.wins_at(definition, here.as_ref()));
            // A folder below the session's can add skills, and a project may have moved since.
            let loaded = loaded.or_else(|| index.inventory.named_with_folder(id).pop());
            loaded.or_else(|| index.inventory.named(id).next().filter(|_| !is_bundled(id)))
        };
        for (id, usd) in carrying.costs(index.inventory.scale) {
            if let Some(row) = rows.row_for(meant(id), id) {
                row.carrying_usd += usd;
            }
        }
        for (id, sent) in carrying.last_sent() {
            if let Some(row) = rows.row_for(meant(&id), &id)
                && row.sent.is_none_or(|known| rank(known) < rank(sent))
            {
                row.sent = Some(sent);
            }
        }
    }
}

impl<'a> Rows<'a> {
    /// `None` for a definition that the review leaves out.
    fn row_for(&mut self, definition: Option<&'a Definition>, id: &Id) -> Option<&mut Row<'a>> {
        match definition {
            Some(definition) => self.defined.get_mut(&definition.key),
            None => Some(self.undefined(id.clone())),
        }
    }

    fn undefined(&mut self, id: Id) -> &mut Row<'a> {
        let key = Id::new(id.kind.namespace(), &id.name);
        self.undefined.entry(key).or_insert_with(|| Row::new(id, None))
    }
}
