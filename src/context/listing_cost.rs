//! What listings cost in context: their text is written to the cache once, and read by every later request.

use std::collections::{BTreeMap, HashMap};

use crate::config::prices::Rates;
use crate::model::listing::{Channel, Listed, Listing, ServerState, TokenScale};
use crate::model::{Id, Kind, Request};
use crate::sys::clock::Millis;
use crate::usage::listed::{ListedItems, Servers};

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
struct Step {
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
    listings: &'a HashMap<i64, Listing>,
    servers: &'a Servers,
    steps: Vec<Step>,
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
    pub fn new(listings: &'a HashMap<i64, Listing>, servers: &'a Servers) -> Self {
        Self { listings, servers, steps: Vec::new(), known_steps: HashMap::new(), endings: HashMap::new() }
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
        let listing = self.listings.get(&id)?;
        let current = held.get(&listing.channel).copied();
        if current.is_some_and(|step| self.steps[step].listing == id) {
            return None;
        }
        let before = current.filter(|_| !listing.is_initial);
        let step = *self.known_steps.entry((before, id)).or_insert(self.steps.len());
        if step == self.steps.len() {
            self.steps.push(Step { before, listing: id, read_usd: 0.0, write_usd: 0.0 });
        }
        held.insert(listing.channel, step);
        Some(step)
    }

    /// The listings that lead to a step, the oldest first.
    fn history(&self, step: usize) -> Vec<&'a Listing> {
        let steps = std::iter::successors(Some(step), |step| self.steps[*step].before);
        let mut listings: Vec<_> = steps.map(|step| &self.listings[&self.steps[step].listing]).collect();
        listings.reverse();
        listings
    }

    fn contents(&self, step: usize) -> BTreeMap<&'a str, &'a Listed> {
        let mut contents = BTreeMap::new();
        for listing in self.history(step) {
            for name in &listing.removed {
                contents.remove(name.as_str());
            }
            contents.extend(listing.added.iter().map(|listed| (listed.name.as_str(), listed)));
        }
        contents
    }

    /// USD, by whose text it was.
    pub fn costs(&self, scale: TokenScale) -> HashMap<Id, f64> {
        let mut costs = HashMap::new();
        for (at, step) in self.steps.iter().enumerate() {
            let listing = &self.listings[&step.listing];
            let mut charge = |listed: &Listed, usd_per_token: f64| {
                let cost = costs.entry(self.servers.owner(listing.channel, &listed.name)).or_default();
                *cost += usd_per_token * listed.bytes as f64 / scale.bytes_per_token;
            };
            if step.write_usd > 0.0 {
                for listed in &listing.added {
                    charge(listed, step.write_usd);
                }
            }
            if step.read_usd > 0.0 {
                for listed in self.contents(at).into_values() {
                    charge(listed, step.read_usd);
                }
            }
        }
        costs
    }

    /// Each thing as the newest session that knew of it had it.
    pub fn last_sent(&self) -> HashMap<Id, Sent> {
        let mut endings: Vec<(&Held, &Millis)> = self.endings.iter().collect();
        endings.sort_by_key(|(held, ts)| (**ts, *held));
        let mut last = HashMap::new();
        for (held, ts) in endings {
            last.extend(self.sent(held, *ts));
        }
        last
    }

    fn sent(&self, held: &Held, ts: Millis) -> HashMap<Id, Sent> {
        let mut offered = ListedItems::default();
        for (channel, step) in held {
            for listed in self.contents(*step).into_values() {
                offered.add(*channel, listed, self.servers);
            }
        }
        let mut all = HashMap::new();
        for (id, bytes) in offered.sizes() {
            let is_bare = id.kind == Kind::Skill && offered.bare_skills.contains(&id.name);
            all.insert(id, Sent { ts, bytes, is_bare, failing: None });
        }
        // A server that failed at first, and offered something later, is not failing.
        for listing in held.values().flat_map(|step| self.history(*step)) {
            for (server, state) in &listing.failing {
                let failing = Sent { ts, failing: Some(*state), ..Sent::default() };
                all.entry(self.servers.owner(Channel::Instructions, server)).or_insert(failing);
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_written_once_and_read_while_it_is_held() {
        let listed = |name: &str| Listed { name: name.into(), bytes: 4, ..Listed::default() };
        let first = Listing { is_initial: true, added: vec![listed("a"), listed("b")], ..Listing::default() };
        let second = Listing { added: vec![listed("c")], removed: vec!["b".into()], ..Listing::default() };
        let listings = HashMap::from([(1, first), (2, second)]);
        let servers = Servers::default();
        let mut carrying = ListingCost::new(&listings, &servers);
        let charges = [5, 10, 20, 30, 40].map(|ts| Charge { ts, read_usd: 1.0, write_usd: 100.0 });
        carrying.add_transcript(&[(10, 1), (15, 1), (25, 2)], &charges);
        let costs = carrying.costs(TokenScale::default());
        assert_eq!(["a", "b", "c"].map(|name| costs[&Id::new(Kind::Agent, name)]), [103.0, 101.0, 101.0]);
    }
}
