//! What each session listed, and so which sessions could have used a definition.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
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

pub struct ListedSessions {
    /// The oldest first.
    pub all: Vec<ListedSession>,
    pub listings: Listings,
    /// Transcripts from before this time may have expired unread.
    pub unread_until: Option<Millis>,
    /// The undamaged sessions, by where they ran.
    pub(super) folders: Vec<SessionFolder>,
}

pub struct ListedSession {
    pub stored: AnsweredSession,
    pub here: Option<Rc<Located>>,
    pub changes: Vec<ListingChange>,
}

pub(super) struct SessionFolder {
    pub here: Option<Rc<Located>>,
    pub groups: Vec<SessionGroup>,
}

/// Sessions of one folder that listed the same.
pub(super) struct SessionGroup {
    /// The keys of the listings of all their transcripts.
    pub listings: BTreeSet<i64>,
    /// What happened to each item, by its number, as a sum of the bits below.
    items: Vec<u8>,
    has_agent_listing: bool,
    /// False where the transcripts were gone before more than their agents was recorded.
    is_read_for_uses: bool,
    channels: BTreeSet<Channel>,
    /// The servers that failed to provide tools at some time.
    failing: BTreeSet<String>,
    /// When each began, and the time of its newest record.
    pub times: Vec<(Millis, Millis)>,
}

/// It was listed to any agent of the session.
const LISTED: u8 = 1;
/// It was listed to the session's own agent, which for an agent is what counts.
const LISTED_TO_MAIN: u8 = 2;
/// It was listed without its description.
const BARE: u8 = 4;

/// An item as the listings know it. It is looked up once, and then asked of each group.
pub(super) struct NumberedItem {
    kind: Kind,
    numbers: Vec<usize>,
}

/// How we know that a session could have used something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ListedBy {
    /// Today's files and settings say so. The file must have been there when the session began.
    Settings,
    Listing,
}

impl ListedSessions {
    pub(super) fn read(index: &UsageIndex<'_>) -> Result<Self> {
        let (store, now) = (index.store, index.env.now);
        let servers = index.inventory.of_kind(Kind::Mcp).map(Definition::name);
        let listings = Listings::new(store.all_listings()?, store.all_listed()?, servers);
        let mut changes = store.listing_changes()?;
        let (mut all, mut folders) = (Vec::new(), Vec::new());
        let mut folder_numbers = HashMap::default();
        let mut group_numbers = HashMap::default();
        for stored in store.sessions_with_answers(&index.env.places.projects().to_string_lossy(), now)? {
            let changes = changes.remove(&stored.id).unwrap_or_default();
            let to_main: BTreeSet<i64> = changes
                .iter()
                .filter(|change| change.actor == Actor::Main)
                .map(|change| change.listing)
                .collect();
            let lists_agents = to_main
                .iter()
                .filter_map(|key| listings.get(*key))
                .any(|listing| listing.channel == Channel::Agents);
            if !stored.is_answered && !lists_agents {
                continue;
            }
            let folder_number =
                *folder_numbers.entry((stored.cwd.clone(), stored.project.clone())).or_insert(folders.len());
            if folder_number == folders.len() {
                folders.push(SessionFolder {
                    here: index.locate(&stored.cwd, &stored.project),
                    groups: Vec::new(),
                });
            }
            let SessionFolder { here, groups } = &mut folders[folder_number];
            if !stored.is_damaged {
                let to_any: BTreeSet<i64> = changes.iter().map(|change| change.listing).collect();
                let key = (folder_number, to_main.clone(), to_any.clone(), stored.is_read_for_uses);
                let number = *group_numbers.entry(key).or_insert(groups.len());
                if number == groups.len() {
                    groups.push(SessionGroup::new(&to_main, to_any, stored.is_read_for_uses, &listings));
                }
                groups[number].times.push((stored.began, stored.newest));
            }
            // Of a session that was not read for uses, only the names of its agents are known, and not their sizes.
            let changes = if stored.is_read_for_uses { changes } else { Vec::new() };
            all.push(ListedSession { stored, here: here.clone(), changes });
        }
        // A clock that was once set ahead must not hold every verdict back.
        let unread_until = store.remembered(UNREAD_UNTIL)?.filter(|time| *time <= now);
        Ok(Self { all, listings, unread_until, folders })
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

    pub(super) fn numbered(&self, id: &Id) -> NumberedItem {
        NumberedItem { kind: id.kind, numbers: self.listings.numbers_of(id) }
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &SessionGroup> {
        self.folders.iter().flat_map(|folder| &folder.groups)
    }

    /// The newest session that listed a skill without its description.
    pub fn last_bare(&self, definition: &Definition) -> Option<Millis> {
        definition.skill()?;
        let item = self.numbered(&definition.key.id);
        self.newest_where(|group| group.has(&item, BARE))
    }

    /// Whether a server failed to start in the newest session that tried it.
    pub fn is_failing(&self, definition: &Definition) -> bool {
        definition.kind() == Kind::Mcp && !self.failed_starts(&definition.key.id).is_empty()
    }

    /// When each session began in which a server has failed to start since it last did start.
    pub fn failed_starts(&self, server: &Id) -> Vec<Millis> {
        let item = self.numbered(server);
        let last_start = self.newest_where(|group| group.has(&item, LISTED));
        let groups =
            self.groups().filter(|group| group.failing.contains(&server.name) && !group.has(&item, LISTED));
        let times = groups.flat_map(|group| &group.times).map(|(began, _)| *began);
        times.filter(|began| Some(*began) > last_start).collect()
    }

    fn newest_where(&self, fits: impl Fn(&SessionGroup) -> bool) -> Option<Millis> {
        self.groups().filter(|group| fits(group)).filter_map(|group| Some(group.times.last()?.0)).max()
    }
}

impl SessionGroup {
    fn new(
        to_main: &BTreeSet<i64>,
        to_any: BTreeSet<i64>,
        is_read_for_uses: bool,
        listings: &Listings,
    ) -> Self {
        let (mut items, mut channels, mut failing) =
            (vec![0; listings.items.len()], BTreeSet::new(), BTreeSet::new());
        let mut has_agent_listing = false;
        for key in &to_any {
            let Some(listing) = listings.get(*key) else { continue };
            let is_to_main = to_main.contains(key);
            has_agent_listing |= is_to_main && listing.channel == Channel::Agents;
            channels.insert(listing.channel);
            failing.extend(listing.failing.iter().map(|(name, _)| name.clone()));
            let bits = if is_to_main { LISTED | LISTED_TO_MAIN } else { LISTED };
            for entry in listings.added(listing) {
                items[entry.item] |= if entry.listed.is_bare { bits | BARE } else { bits };
            }
        }
        Self {
            listings: to_any,
            items,
            has_agent_listing,
            is_read_for_uses,
            channels,
            failing,
            times: Vec::new(),
        }
    }

    fn has(&self, item: &NumberedItem, bit: u8) -> bool {
        item.numbers.iter().any(|number| self.items[*number] & bit != 0)
    }

    /// `None` where these sessions recorded no listing of its kind.
    pub(super) fn lists(&self, item: &NumberedItem) -> Option<bool> {
        if item.kind == Kind::Agent {
            return self.has_agent_listing.then(|| self.has(item, LISTED_TO_MAIN));
        }
        if !self.is_read_for_uses {
            return None;
        }
        if self.has(item, LISTED) {
            return Some(true);
        }
        let channels: &[Channel] =
            if item.kind == Kind::Mcp { &[Channel::ToolNames, Channel::Schemas] } else { &[Channel::Skills] };
        channels.iter().any(|channel| self.channels.contains(channel)).then_some(false)
    }
}

impl UsageIndex<'_> {
    /// A time for each session that could have used it, with the root of the session's project. A root comes once
    /// for each of its folders.
    pub fn sessions_with(&self, definition: &Definition) -> Result<Vec<(Option<&Path>, Vec<Millis>)>> {
        let (sessions, known_since) = (self.sessions()?, self.known_since(definition));
        let parts: Vec<(&Definition, NumberedItem)> =
            self.parts(definition).into_iter().map(|part| (part, sessions.numbered(&part.key.id))).collect();
        let needs_uses = parts.iter().any(|(part, _)| part.kind() != Kind::Agent);
        let mut by_folder = Vec::new();
        for folder in &sessions.folders {
            let winning =
                parts.iter().filter(|(part, _)| self.inventory.wins_at(part, folder.here.as_deref()));
            let here: Vec<_> =
                winning.map(|(part, item)| (*part, item, self.is_on_in(part, folder))).collect();
            let mut times = Vec::new();
            for group in folder.groups.iter().filter(|group| group.is_read_for_uses || !needs_uses) {
                let proofs =
                    here.iter().filter_map(|(part, item, is_on)| proof(part, group.lists(item), *is_on));
                let Some(proof) = proofs.max() else { continue };
                for &(began, newest) in &group.times {
                    if known_since <= began {
                        times.push(began);
                    } else if proof == ListedBy::Listing {
                        // A listing can grow during a long session. A file that is newer still was edited since.
                        times.push(if known_since <= newest { known_since } else { began });
                    }
                }
            }
            if !times.is_empty() {
                by_folder.push((folder.here.as_ref().map(|here| here.root.as_path()), times));
            }
        }
        Ok(by_folder)
    }

    /// The tokens that it adds to a session. No file gives a server's size, so the newest session that had it does.
    pub fn size_in_context(&self, definition: &Definition) -> Result<u64> {
        let sessions = self.sessions()?;
        let mut tokens = definition.context_tokens;
        for server in self.parts(definition).into_iter().filter(|part| part.kind() == Kind::Mcp) {
            let (id, item) = (&server.key.id, sessions.numbered(&server.key.id));
            let began = sessions.newest_where(|group| group.has(&item, LISTED));
            let newest = sessions.all.iter().filter(|session| Some(session.stored.began) == began);
            let bytes = newest.filter_map(|session| sessions.listed_in(session).size_of(id)).max();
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

    pub(super) fn is_on_in(&self, definition: &Definition, folder: &SessionFolder) -> bool {
        self.inventory.switches.at(folder.here.as_ref().map(|here| here.folder.as_path())).is_on(definition)
    }
}

/// For the definition that wins in a session's folder. `is_on` is what today's settings say there.
fn proof(definition: &Definition, is_listed: Option<bool>, is_on: bool) -> Option<ListedBy> {
    let is_never_listed = || definition.skill().is_some_and(|skill| skill.typed_only.is_some());
    match is_listed {
        Some(true) => Some(ListedBy::Listing),
        Some(false) if is_on && is_never_listed() => Some(ListedBy::Settings),
        None if is_on && definition.kind() == Kind::Agent => Some(ListedBy::Settings),
        _ => None,
    }
}
