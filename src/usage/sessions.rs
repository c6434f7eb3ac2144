//! What each session listed, and so which sessions could have used a definition.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::UsageIndex;
use super::listed::{ListedItems, Servers};
use crate::config::project::Located;
use crate::history::store::evidence::{AnsweredSession, UNREAD_UNTIL};
use crate::history::store::listings::ListingChange;
use crate::inventory::Definition;
use crate::model::listing::{Channel, Listing};
use crate::model::{Actor, Kind};
use crate::sys::clock::Millis;
use crate::sys::redact;

pub struct ListedSessions {
    /// The oldest first.
    pub all: Vec<ListedSession>,
    pub listings: HashMap<i64, Listing>,
    pub servers: Servers,
    /// Transcripts from before this time may have expired unread.
    pub unread_until: Option<Millis>,
    pub(super) groups: Vec<SessionGroup>,
}

pub struct ListedSession {
    pub stored: AnsweredSession,
    pub here: Option<Rc<Located>>,
    pub changes: Vec<ListingChange>,
}

/// Undamaged sessions that ran in one folder and listed the same.
pub(super) struct SessionGroup {
    pub here: Option<Rc<Located>>,
    pub agents: Option<Rc<BTreeSet<String>>>,
    /// What was listed to any of its agents. `None` where the transcript was not read for uses.
    pub listed: Option<Rc<ListedItems>>,
    /// When each began, and the time of its newest record.
    pub times: Vec<(Millis, Millis)>,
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
        let listings = store.all_listings()?;
        let servers =
            Servers::new(index.inventory.of_kind(Kind::Mcp).map(Definition::name), listings.values());
        let agent_listings: HashMap<i64, _> =
            store.agent_listings()?.into_iter().map(|(id, names)| (id, Rc::new(names))).collect();
        let mut changes = store.listing_changes()?;
        let mut folders = HashMap::new();
        let mut by_listings: HashMap<BTreeSet<i64>, Rc<ListedItems>> = HashMap::new();
        let mut distinct: HashMap<ListedItems, Rc<ListedItems>> = HashMap::new();
        let mut groups = HashMap::new();
        let mut all = Vec::new();
        for stored in store.sessions_with_answers(&index.env.places.projects().to_string_lossy(), now)? {
            let changes = changes.remove(&stored.id).unwrap_or_default();
            let place = (stored.cwd.clone(), stored.project.clone());
            let here =
                folders.entry(place.clone()).or_insert_with(|| index.locate(&place.0, &place.1).map(Rc::new));
            let ids = changes.iter().map(|change| change.listing).collect();
            let listed = by_listings.entry(ids).or_insert_with_key(|ids| {
                let items = ListedItems::of(ids.iter().filter_map(|id| listings.get(id)), &servers);
                distinct.entry(items).or_insert_with_key(|items| Rc::new(items.clone())).clone()
            });
            if !stored.is_damaged {
                let listed = stored.is_read_for_uses.then(|| listed.clone());
                let key = (place, stored.agent_listing, listed.as_ref().map(Rc::as_ptr));
                let agents = stored.agent_listing.and_then(|id| agent_listings.get(&id)).cloned();
                let group = groups.entry(key).or_insert(SessionGroup {
                    here: here.clone(),
                    agents,
                    listed,
                    times: Vec::new(),
                });
                group.times.push((stored.began, stored.newest));
            }
            all.push(ListedSession { stored, here: here.clone(), changes });
        }
        // A clock that was once set ahead must not hold every verdict back.
        let unread_until = store.remembered(UNREAD_UNTIL)?.filter(|time| *time <= now);
        Ok(Self { all, listings, servers, unread_until, groups: groups.into_values().collect() })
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
        let listings = own.filter_map(|change| self.listings.get(&change.listing));
        ListedItems::of(listings.filter(|listing| listing.channel != Channel::LoadedSchemas), &self.servers)
    }

    /// The newest session that listed a skill without its description.
    pub fn last_bare(&self, definition: &Definition) -> Option<Millis> {
        definition.skill()?;
        self.newest_where(|listed| listed.bare_skills.contains(definition.name()))
    }

    /// Whether a server failed to start in the newest session that tried it.
    pub fn is_failing(&self, definition: &Definition) -> bool {
        let id = &definition.key.id;
        definition.kind() == Kind::Mcp
            && self.newest_where(|listed| !listed.has(id) && listed.failing.contains(&id.name))
                > self.newest_where(|listed| listed.has(id))
    }

    fn newest_where(&self, fits: impl Fn(&ListedItems) -> bool) -> Option<Millis> {
        let groups = self.groups.iter().filter(|group| group.listed.as_deref().is_some_and(&fits));
        groups.filter_map(|group| Some(group.times.last()?.0)).max()
    }
}

impl SessionGroup {
    /// `None` where these sessions recorded no listing of its kind.
    pub(super) fn lists(&self, definition: &Definition) -> Option<bool> {
        if definition.kind() == Kind::Agent {
            let names = self.agents.as_ref()?;
            return Some(
                names.contains(definition.name())
                    || names.contains(&*redact::current().mask(definition.name())),
            );
        }
        let listed = self.listed.as_ref()?;
        let is_recorded = if definition.kind() == Kind::Mcp {
            listed.channels.contains(&Channel::ToolNames) || listed.channels.contains(&Channel::Schemas)
        } else {
            listed.channels.contains(&Channel::Skills)
        };
        Some(listed.has(&definition.key.id)).filter(|has| *has || is_recorded)
    }
}

impl UsageIndex<'_> {
    /// A time for each session that could have used it, by the root of the session's project.
    pub fn sessions_with(&self, definition: &Definition) -> Result<BTreeMap<Option<&Path>, Vec<Millis>>> {
        let known_since = self.known_since(definition);
        let parts = self.parts(definition);
        let needs_uses = parts.iter().any(|part| part.kind() != Kind::Agent);
        let mut times: BTreeMap<Option<&Path>, Vec<Millis>> = BTreeMap::new();
        for group in self.sessions()?.groups.iter().filter(|group| group.listed.is_some() || !needs_uses) {
            let Some(proof) = parts.iter().filter_map(|part| self.proof(part, group)).max() else { continue };
            let times = times.entry(group.here.as_ref().map(|here| here.root.as_path())).or_default();
            for &(began, newest) in &group.times {
                if known_since <= began {
                    times.push(began);
                } else if proof == ListedBy::Listing {
                    // A listing can grow during a long session. A file that is newer still was edited since.
                    times.push(if known_since <= newest { known_since } else { began });
                }
            }
        }
        times.retain(|_, times| !times.is_empty());
        Ok(times)
    }

    /// The tokens that it adds to a session. No file gives a server's size, so the newest session that had it does.
    pub fn size_in_context(&self, definition: &Definition) -> Result<u64> {
        let sessions = self.sessions()?;
        let mut tokens = definition.context_tokens;
        for server in self.parts(definition).into_iter().filter(|part| part.kind() == Kind::Mcp) {
            let id = &server.key.id;
            let began = sessions.newest_where(|listed| listed.has(id));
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

    fn proof(&self, definition: &Definition, group: &SessionGroup) -> Option<ListedBy> {
        let is_typed_only = definition.skill().is_some_and(|skill| skill.typed_only.is_some());
        let proof = match group.lists(definition) {
            Some(true) => ListedBy::Listing,
            Some(false) if is_typed_only => ListedBy::Settings,
            None if definition.kind() == Kind::Agent => ListedBy::Settings,
            _ => return None,
        };
        let is_available = proof == ListedBy::Listing || self.is_on_in(definition, group);
        (is_available && self.inventory.wins_at(definition, group.here.as_deref())).then_some(proof)
    }

    pub(super) fn is_on_in(&self, definition: &Definition, group: &SessionGroup) -> bool {
        self.inventory.switches.at(group.here.as_ref().map(|here| here.folder.as_path())).is_on(definition)
    }
}
