//! What listings cost in context: their text is written to the cache once, and read by every later request.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::config::prices::Rates;
use crate::model::listing::{Channel, ServerState, StoredListing, TokenScale};
use crate::model::{Id, Kind, Request};
use crate::sys::clock::Millis;
use crate::usage::listed::{ListedEntry, Listings};

/// What a token of a listing costs in one request.
#[derive(Clone, Copy, Default)]
pub struct Charge {
    pub ts: Millis,
    pub read_usd: f64,
    pub write_usd: f64,
}

/// How something was last put to a session.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    /// When that session was last at work.
    pub ts: Millis,
    pub bytes: usize,
    pub is_bare: bool,
    pub failing: Option<ServerState>,
}

/// A change to a channel, after an earlier step. Most transcripts take the same steps, so charges are
/// added up by step, and shared out among the listed names only at the end.
struct ListingStep {
    before: Option<usize>,
    listing: i64,
    /// USD per token, of all that the channel holds after this step.
    read_usd: f64,
    /// USD per token on top of that, of what this step added.
    write_usd: f64,
}

/// The last step in each channel.
pub type Held = BTreeMap<Channel, usize>;

pub struct ListingCost<'a> {
    listings: &'a Listings,
    steps: Vec<ListingStep>,
    known_steps: HashMap<(Option<usize>, i64), usize>,
    /// What sessions held in the end, with the time of the newest that did.
    endings: HashMap<Held, Millis>,
}

impl Charge {
    /// Without rates it is free, but still the request that wrote the cache.
    pub fn new(request: &Request, rates: Option<Rates>) -> Self {
        let Some(rates) = rates else { return Self { ts: request.ts, ..Self::default() } };
        let is_for_an_hour = request.tokens.is_kept_for_an_hour();
        let write_usd = if is_for_an_hour { rates.cache_write_1h } else { rates.cache_write_5m };
        Self { ts: request.ts, read_usd: rates.cache_read, write_usd }
    }
}

impl<'a> ListingCost<'a> {
    pub fn new(listings: &'a Listings) -> Self {
        Self { listings, steps: Vec::new(), known_steps: HashMap::default(), endings: HashMap::default() }
    }

    /// Takes one transcript's listings and requests, each in time order. Returns what it held in the end.
    pub fn add_transcript(&mut self, offers: &[(Millis, i64)], charges: &[Charge]) -> Held {
        let mut held = Held::new();
        let mut offers = offers.iter().peekable();
        for charge in charges {
            while let Some((_, listing)) = offers.next_if(|(ts, _)| *ts <= charge.ts) {
                if let Some(step) = self.advance(&mut held, *listing) {
                    self.steps[step].write_usd += charge.write_usd - charge.read_usd;
                }
            }
            for step in held.values() {
                self.steps[*step].read_usd += charge.read_usd;
            }
        }
        for (_, listing) in offers {
            self.advance(&mut held, *listing);
        }
        held
    }

    pub fn add_ending(&mut self, held: Held, ts: Millis) {
        let newest = self.endings.entry(held).or_insert(ts);
        *newest = ts.max(*newest);
    }

    /// `None` where nothing changes.
    fn advance(&mut self, held: &mut Held, id: i64) -> Option<usize> {
        let listing = self.listings.get(id)?;
        let current = held.get(&listing.channel).copied();
        if current.is_some_and(|step| self.steps[step].listing == id) {
            return None;
        }
        let before = current.filter(|_| !listing.is_initial);
        let step = *self.known_steps.entry((before, id)).or_insert(self.steps.len());
        if step == self.steps.len() {
            self.steps.push(ListingStep { before, listing: id, read_usd: 0.0, write_usd: 0.0 });
        }
        held.insert(listing.channel, step);
        Some(step)
    }

    /// The listings that lead to a step, the oldest first.
    fn history(&self, step: usize) -> Vec<&'a StoredListing> {
        let steps = std::iter::successors(Some(step), |step| self.steps[*step].before);
        let mut listings: Vec<_> =
            steps.filter_map(|step| self.listings.get(self.steps[step].listing)).collect();
        listings.reverse();
        listings
    }

    /// What a channel holds after a step.
    fn contents(&self, step: usize) -> impl Iterator<Item = &'a ListedEntry> {
        let mut contents: HashMap<&str, &ListedEntry> = HashMap::default();
        for listing in self.history(step) {
            for name in &listing.removed {
                contents.remove(name.as_str());
            }
            contents.reserve(self.listings.added(listing).count());
            contents.extend(self.listings.added(listing).map(|entry| (entry.listed.name.as_str(), entry)));
        }
        contents.into_values()
    }

    /// USD, by whose text it was.
    pub fn costs(&self, scale: TokenScale) -> impl Iterator<Item = (&'a Id, f64)> {
        let mut costs = vec![0.0; self.listings.items.len()];
        let mut charge = |entry: &ListedEntry, usd_per_token: f64| {
            costs[entry.item] += usd_per_token * entry.listed.bytes as f64 / scale.bytes_per_token;
        };
        for (at, step) in self.steps.iter().enumerate() {
            if let Some(listing) = self.listings.get(step.listing).filter(|_| step.write_usd > 0.0) {
                for entry in self.listings.added(listing) {
                    charge(entry, step.write_usd);
                }
            }
            if step.read_usd > 0.0 {
                for entry in self.contents(at) {
                    charge(entry, step.read_usd);
                }
            }
        }
        self.listings.items.iter().zip(costs).filter(|(_, usd)| *usd > 0.0)
    }

    /// Each thing as the newest session that knew of it had it.
    pub fn last_sent(&self) -> Vec<(Cow<'a, Id>, Sent)> {
        let mut endings: Vec<(&Held, &Millis)> = self.endings.iter().collect();
        endings.sort_by_key(|(held, ts)| (**ts, *held));
        // Each with the index of the ending that it is from, since a server's size is the sum of its entries there.
        let mut listed: Vec<Option<(usize, Sent)>> = vec![None; self.listings.items.len()];
        let mut failed: BTreeMap<Id, (usize, Sent)> = BTreeMap::new();
        for (at, (held, &ts)) in endings.into_iter().enumerate() {
            for entry in held.values().flat_map(|step| self.contents(*step)) {
                let slot = &mut listed[entry.item];
                slot.take_if(|(ending, _)| *ending < at);
                let (_, sent) = slot.get_or_insert((at, Sent { ts, ..Sent::default() }));
                sent.bytes += entry.listed.bytes;
                sent.is_bare |= entry.listed.is_bare;
            }
            for (server, state) in
                held.values().flat_map(|step| self.history(*step)).flat_map(|listing| &listing.failing)
            {
                failed.insert(
                    Id::new(Kind::Mcp, server),
                    (at, Sent { ts, failing: Some(*state), ..Sent::default() }),
                );
            }
        }
        let mut last = Vec::new();
        for (id, (ending, sent)) in
            self.listings.items.iter().zip(listed).filter_map(|(id, sent)| Some((id, sent?)))
        {
            // A server that failed at first, and offered something later in the same session, is not failing.
            if failed.get(id).is_none_or(|(failed_in, _)| *failed_in <= ending) {
                failed.remove(id);
                last.push((Cow::Borrowed(id), sent));
            }
        }
        last.extend(failed.into_iter().map(|(id, (_, sent))| (Cow::Owned(id), sent)));
        last
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::listing::{EntryNumbers, Listed};

    #[test]
    fn text_is_written_once_and_read_while_it_is_held() {
        let listed = |(number, name): (usize, &str)| {
            (number, Channel::Agents, Listed { name: name.into(), bytes: 4, ..Listed::default() })
        };
        let first = StoredListing {
            is_initial: true,
            added: EntryNumbers::join(&[0, 1]),
            ..StoredListing::default()
        };
        let second = StoredListing {
            added: EntryNumbers::join(&[2]),
            removed: vec!["b".into()],
            ..StoredListing::default()
        };
        let entries = ["a", "b", "c"].into_iter().enumerate().map(listed).collect();
        let listings = Listings::new([(1, first), (2, second)].into_iter().collect(), entries, []);
        let mut carrying = ListingCost::new(&listings);
        let charges = [5, 10, 20, 30, 40].map(|ts| Charge { ts, read_usd: 1.0, write_usd: 100.0 });
        carrying.add_transcript(&[(10, 1), (15, 1), (25, 2)], &charges);
        let costs: HashMap<&Id, f64> = carrying.costs(TokenScale::default()).collect();
        assert_eq!(["a", "b", "c"].map(|name| costs[&Id::new(Kind::Agent, name)]), [103.0, 101.0, 101.0]);
    }
}
