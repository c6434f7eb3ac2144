//! What all sessions were offered and sent, for questions about the whole setup.

use std::collections::HashMap;

use anyhow::Result;

use super::{Store, json_column};
use crate::model::Actor;
use crate::model::listing::Listing;
use crate::sys::clock::Millis;

/// When a transcript recorded a change to what it had listed.
pub struct ListingChange {
    pub actor: Actor,
    pub ts: Millis,
    /// A key for [`Store::all_listings`].
    pub listing: i64,
}

impl Store {
    /// Every distinct change to a listing, but for those that only a newer agentctl can decode.
    pub fn all_listings(&self) -> Result<HashMap<i64, Listing>> {
        let mut all = HashMap::new();
        self.each_row("SELECT id, json FROM listing_changes", (), |row| {
            if let Ok(listing) = json_column(row, 1) {
                all.insert(row.get(0)?, listing);
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// By session, then by actor, and then in time order.
    pub fn listing_changes(&self) -> Result<HashMap<String, Vec<ListingChange>>> {
        let mut all: HashMap<String, Vec<ListingChange>> = HashMap::new();
        self.each_row(
            "SELECT session, agent, ts, listing FROM offers ORDER BY session, agent, ts",
            (),
            |row| {
                let (session, actor, ts, listing) = row.try_into()?;
                all.entry(session).or_default().push(ListingChange { actor, ts, listing });
                Ok(())
            },
        )?;
        Ok(all)
    }
}
