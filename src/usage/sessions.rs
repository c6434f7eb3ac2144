//! What each session listed, and so which sessions could have used a definition.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::UsageIndex;
use super::listed::{ListedItems, Listings};
use crate::config::project::Located;
use crate::history::store::evidence::{AnsweredSession, UNREAD_UNTIL};
use crate::history::store::listings::ListingChange;
use crate::inventory::Definition;
use crate::model::listing::Channel;
use crate::model::{Actor, Id, Kind};
use crate::sys::clock::Millis;

/// Some sessions, as indices of [`ListedSessions::all`]. A year has thousands of sessions, and each of a thousand
/// items is asked about all of them, so the answers are worked out on whole sets. Going through the sessions for each
/// item was an eighth of the instructions of `status`.
pub(super) type SessionSet = FixedBitSet;

/// Every session of history, with what it listed. A session with a damaged line is in `all`, but in none of the sets,
/// since that line might have been a use.
pub struct ListedSessions {
    /// The oldest first.
    pub all: Vec<ListedSession>,
    pub listings: Listings,
    /// Transcripts from before this time may have expired unread.
    pub unread_until: Option<Millis>,
    pub(super) folders: Vec<SessionFolder>,
    /// The sessions that listed each item, by its number. For an agent, only the main conversation's listing counts.
    by_item: Vec<SessionSet>,
    /// When the newest session began that listed an item without its description, by the item's number.
    last_bare: HashMap<usize, Millis>,
    /// The sessions that recorded their listing of agents, of skills or of servers. An older client did not.
    with_listing_of: HashMap<Kind, SessionSet>,
    /// The sessions in which each server failed to provide tools at some time.
    failing: HashMap<String, SessionSet>,
    /// The sessions whose uses of skills, commands and servers are known. The first release recorded only agents, and
    /// the transcripts of its sessions may be gone.
    read_for_uses: SessionSet,
}

pub struct ListedSession {
    pub stored: AnsweredSession,
    pub here: Option<Rc<Located>>,
    pub changes: Vec<ListingChange>,
    /// An index of [`ListedSessions::folders`].
    folder: usize,
}

/// The sessions that ran in one folder.
pub(super) struct SessionFolder {
    pub here: Option<Rc<Located>>,
    pub sessions: SessionSet,
}

/// The sessions of the folders in which a definition is the one of its name that loads.
pub(super) struct Winning {
    all: SessionSet,
    /// Only those of folders where today's settings leave it on.
    pub switched_on: SessionSet,
}

/// The sessions that could have used a definition. Each was a chance to use it.
pub struct Chances<'a> {
    sessions: &'a ListedSessions,
    /// A listing proves that these had it.
    by_listing: SessionSet,
    /// Only today's files and settings say that these had it, so its file must have been there when they began.
    by_settings: SessionSet,
    known_since: Millis,
}

impl ListedSessions {
    pub(super) fn read(index: &UsageIndex<'_>) -> Result<Self> {
        let (store, now) = (index.store, index.env.now);
        let servers = index.inventory.of_kind(Kind::Mcp).map(Definition::name);
        let listings = Listings::new(store.all_listings()?, store.all_listed()?, servers);
        let stored = store.sessions_with_answers(&index.env.places.projects().to_string_lossy(), now)?;
        let mut sessions = Self {
            all: Vec::new(),
            // A clock that was once set ahead must not hold every verdict back.
            unread_until: store.remembered(UNREAD_UNTIL)?.filter(|time| *time <= now),
            folders: Vec::new(),
            by_item: vec![SessionSet::with_capacity(stored.len()); listings.items.len()],
            last_bare: HashMap::default(),
            with_listing_of: HashMap::default(),
            failing: HashMap::default(),
            read_for_uses: SessionSet::new(),
            listings,
        };
        let mut changes = store.listing_changes()?;
        let mut folder_numbers = HashMap::default();
        for stored in stored {
            let changes = changes.remove(&stored.id).unwrap_or_default();
            if !stored.is_answered && !changes.iter().any(|change| sessions.lists_own_agents(change)) {
                continue;
            }
            let place = (stored.cwd.clone(), stored.project.clone());
            let folder = *folder_numbers.entry(place).or_insert(sessions.folders.len());
            if folder == sessions.folders.len() {
                let here = index.locate(&stored.cwd, &stored.project);
                sessions.folders.push(SessionFolder { here, sessions: SessionSet::new() });
            }
            if !stored.is_damaged {
                sessions.add_to_sets(sessions.all.len(), &stored, folder, &changes);
            }
            // Of a session that was not read for uses, only the names of its agents are known, and not their sizes.
            let changes = if stored.is_read_for_uses { changes } else { Vec::new() };
            let here = sessions.folders[folder].here.clone();
            sessions.all.push(ListedSession { stored, here, changes, folder });
        }
        Ok(sessions)
    }

    /// Whether it is a listing of agents to the session's own agent.
    fn lists_own_agents(&self, change: &ListingChange) -> bool {
        change.actor == Actor::Main
            && self.listings.get(change.listing).is_some_and(|listing| listing.channel == Channel::Agents)
    }

    fn add_to_sets(
        &mut self,
        at: usize,
        session: &AnsweredSession,
        folder: usize,
        changes: &[ListingChange],
    ) {
        self.folders[folder].sessions.grow_and_insert(at);
        if session.is_read_for_uses {
            self.read_for_uses.grow_and_insert(at);
        }
        let mut seen = BTreeSet::new();
        for change in changes {
            let Some(listing) = self.listings.get(change.listing) else { continue };
            let is_to_a_subagent = change.actor != Actor::Main;
            if (listing.channel == Channel::Agents && is_to_a_subagent) || !seen.insert(change.listing) {
                continue;
            }
            if let Some(kind) = kind_listed_completely(listing.channel) {
                self.with_listing_of.entry(kind).or_default().grow_and_insert(at);
            }
            for (server, _) in &listing.failing {
                self.failing.entry(server.clone()).or_default().grow_and_insert(at);
            }
            for entry in self.listings.added(listing) {
                self.by_item[entry.item].insert(at);
                if entry.listed.is_bare {
                    self.last_bare.insert(entry.item, session.began);
                }
            }
        }
    }

    /// This profile's sessions that recorded what they listed, the newest first.
    pub fn newest_with_listings(&self) -> impl Iterator<Item = &ListedSession> {
        self.all
            .iter()
            .rev()
            .filter(|session| !session.changes.is_empty() && !session.stored.is_of_other_profile)
    }

    /// Everything listed to a session's own agent, except for tools that it chose to load.
    pub fn listed_in(&self, session: &ListedSession) -> ListedItems {
        let own = session.changes.iter().filter(|change| change.actor == Actor::Main);
        let listings = own.filter_map(|change| self.listings.get(change.listing));
        self.listings.expand(listings.filter(|listing| listing.channel != Channel::LoadedSchemas))
    }

    /// The sessions that listed an item.
    pub(super) fn that_listed(&self, id: &Id) -> SessionSet {
        let mut listing = SessionSet::new();
        for number in self.listings.numbers_of(id) {
            listing.union_with(&self.by_item[number]);
        }
        listing
    }

    /// The sessions of which we know whether or not they listed an item of this kind. `listed` are those that did.
    pub(super) fn with_known_listing(&self, kind: Kind, listed: &SessionSet) -> SessionSet {
        let mut known = listed.clone();
        if let Some(with_listing) = self.with_listing_of.get(&kind.namespace()) {
            known.union_with(with_listing);
        }
        if kind != Kind::Agent {
            known.intersect_with(&self.read_for_uses);
        }
        known
    }

    /// The newest session that listed a skill without its description.
    pub fn last_bare(&self, definition: &Definition) -> Option<Millis> {
        definition.skill()?;
        let numbers = self.listings.numbers_of(&definition.key.id);
        numbers.iter().filter_map(|number| self.last_bare.get(number)).copied().max()
    }

    /// Whether a server failed to start in the newest session that tried it.
    pub fn is_failing(&self, definition: &Definition) -> bool {
        definition.kind() == Kind::Mcp && !self.failed_starts(&definition.key.id).is_empty()
    }

    /// When each session began in which a server has failed to start since it last did start.
    pub fn failed_starts(&self, server: &Id) -> Vec<Millis> {
        let Some(failing) = self.failing.get(&server.name) else { return Vec::new() };
        let last_start = self.newest_that_listed(server).map(|session| session.stored.began);
        let times = failing.ones().map(|at| self.all[at].stored.began);
        times.filter(|began| Some(*began) > last_start).collect()
    }

    fn newest_that_listed(&self, id: &Id) -> Option<&ListedSession> {
        Some(&self.all[self.that_listed(id).maximum()?])
    }
}

/// The kind of item that a channel lists completely, so that an item which it lacks was not there. Two channels have
/// no such kind: not every server has instructions, or a tool that the model loaded.
fn kind_listed_completely(channel: Channel) -> Option<Kind> {
    match channel {
        Channel::Agents => Some(Kind::Agent),
        Channel::Skills => Some(Kind::Skill),
        Channel::ToolNames | Channel::Schemas => Some(Kind::Mcp),
        Channel::Instructions | Channel::LoadedSchemas => None,
    }
}

impl<'a> Chances<'a> {
    /// A time for each session.
    pub fn times(&self) -> Vec<Millis> {
        let mut times = Vec::with_capacity(self.sessions.all.len());
        self.each(|_, time| times.push(time));
        times
    }

    /// The times of each folder's sessions, with the root of its project. Several folders can have the same root.
    pub fn times_by_folder(&self) -> Vec<(&'a Path, Vec<Millis>)> {
        let mut times = vec![Vec::new(); self.sessions.folders.len()];
        self.each(|session, time| times[session.folder].push(time));
        let mut by_folder = Vec::new();
        for (folder, times) in self.sessions.folders.iter().zip(times) {
            if let Some(here) = folder.here.as_ref().filter(|_| !times.is_empty()) {
                by_folder.push((here.root.as_path(), times));
            }
        }
        by_folder
    }

    fn each(&self, mut visit: impl FnMut(&ListedSession, Millis)) {
        for at in (&self.by_listing | &self.by_settings).ones() {
            let session = &self.sessions.all[at];
            let AnsweredSession { began, newest, .. } = session.stored;
            if self.known_since <= began {
                visit(session, began);
            } else if self.by_listing.contains(at) {
                // A listing can grow during a long session. A file that is newer still was edited since.
                visit(session, if self.known_since <= newest { self.known_since } else { began });
            }
        }
    }
}

impl UsageIndex<'_> {
    /// The sessions that could have used it.
    pub fn chances_of(&self, definition: &Definition) -> Result<Chances<'_>> {
        let sessions = self.sessions()?;
        let (mut by_listing, mut by_settings) = (SessionSet::new(), SessionSet::new());
        let parts = self.parts(definition);
        for part in &parts {
            let Winning { all: winning, switched_on } = self.sessions_where_it_wins(part)?;
            let listed = sessions.that_listed(&part.key.id);
            let with_listing = sessions.with_known_listing(part.kind(), &listed);
            by_listing.union_with(&(&winning & &listed));
            if part.kind() == Kind::Agent {
                // A client that recorded no listing still had the agents that its settings allowed.
                let mut without_a_listing = switched_on;
                without_a_listing.difference_with(&with_listing);
                by_settings.union_with(&without_a_listing);
            } else if part.skill().is_some_and(|skill| skill.typed_only.is_some()) {
                // A skill that only the user can call is in no listing.
                by_settings.union_with(&(&switched_on & &with_listing));
            }
        }
        if parts.iter().any(|part| part.kind() != Kind::Agent) {
            by_listing.intersect_with(&sessions.read_for_uses);
            by_settings.intersect_with(&sessions.read_for_uses);
        }
        Ok(Chances { sessions, by_listing, by_settings, known_since: self.known_since(definition) })
    }

    pub(super) fn sessions_where_it_wins(&self, definition: &Definition) -> Result<Winning> {
        let (mut all, mut switched_on) = (SessionSet::new(), SessionSet::new());
        for SessionFolder { here, sessions } in &self.sessions()?.folders {
            if self.inventory.wins_at(definition, here.as_deref()) {
                all.union_with(sessions);
                let switches = self.inventory.switches.at(here.as_ref().map(|here| here.folder.as_path()));
                if switches.is_on(definition) {
                    switched_on.union_with(sessions);
                }
            }
        }
        Ok(Winning { all, switched_on })
    }

    /// The tokens that it adds to a session. No file gives a server's size, so the newest session that had it does.
    pub fn size_in_context(&self, definition: &Definition) -> Result<u64> {
        let sessions = self.sessions()?;
        let mut tokens = definition.context_tokens;
        for server in self.parts(definition).into_iter().filter(|part| part.kind() == Kind::Mcp) {
            let id = &server.key.id;
            let bytes =
                sessions.newest_that_listed(id).and_then(|session| sessions.listed_in(session).size_of(id));
            if let Some(bytes) = bytes.filter(|_| !server.is_disabled()) {
                tokens = tokens.saturating_sub(server.context_tokens) + self.inventory.scale.tokens(bytes);
            }
        }
        Ok(tokens)
    }

    /// A plugin is listed only through its parts.
    pub(super) fn parts<'d>(&'d self, definition: &'d Definition) -> Vec<&'d Definition> {
        if definition.kind() == Kind::Plugin {
            self.inventory.parts_of(definition.name())
        } else {
            vec![definition]
        }
    }
}
