//! What sessions listed to the model.
//!
//! A large setup lists hundreds of names in every transcript, and the list changes a little every few days. So each
//! entry is stored once in `listed`, each distinct list of their numbers once in `listing_changes`, and `offers` says
//! which transcript had which list when.

use std::collections::HashSet;

use anyhow::Result;
use foldhash::HashMap;

use super::{Store, json_column};
use crate::model::Actor;
use crate::model::listing::{Channel, EntryNumbers, Listed, Listing, StoredListing};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

/// When a transcript recorded a change to what it had listed.
pub struct ListingChange {
    pub actor: Actor,
    pub ts: Millis,
    /// A key for [`Store::all_listings`].
    pub listing: i64,
}

/// The numbers of the entries that one transaction has stored or looked up, which saves it a query for each name
/// of each transcript.
#[derive(Default)]
pub struct KnownEntries(HashMap<Channel, HashMap<Listed, usize>>);

impl Store {
    /// Returns its key.
    pub fn save_listing(&self, listing: &Listing, numbers: &mut KnownEntries) -> Result<i64> {
        let known = numbers.0.entry(listing.channel).or_default();
        let mut added = Vec::with_capacity(listing.added.len());
        for listed in &listing.added {
            added.push(match known.get(listed) {
                Some(number) => *number,
                None => *known.entry(listed.clone()).or_insert(self.save_entry(listing.channel, listed)?),
            });
        }
        let json = serde_json::to_string(&listing.with_entries(EntryNumbers::join(&added)))?;
        let id = stable_hash(&json) as i64;
        // The stored text differs only where a pattern masked it that has since been taken out.
        let sql = "INSERT INTO listing_changes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2 WHERE json != ?2";
        self.execute(sql, (id, json))?;
        Ok(id)
    }

    fn save_entry(&self, channel: Channel, listed: &Listed) -> Result<usize> {
        let values = (serde_json::to_string(&channel)?, serde_json::to_string(listed)?);
        let sql = "SELECT id FROM listed WHERE channel = ? AND json = ?";
        if let Some(number) = self.select_one("listed", sql, (&values.0, &values.1), |row| row.get(0))? {
            return Ok(number);
        }
        self.execute("INSERT INTO listed (channel, json) VALUES (?, ?)", values)?;
        Ok(self.db.last_insert_rowid() as usize)
    }

    pub fn add_offer(&self, session: &str, actor: &Actor, ts: Millis, listing: i64) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO offers VALUES (?, ?, ?, ?)", (session, actor, ts, listing))
            .map(drop)
    }

    pub fn delete_offers(&self, session: &str, actor: &Actor, times: &HashSet<Millis>) -> Result<()> {
        let sql = "SELECT DISTINCT ts FROM offers WHERE session = ? AND agent = ?";
        let stored: Vec<Millis> = self.select("offers", sql, (session, actor), |row| row.get(0))?;
        for ts in stored.into_iter().filter(|ts| times.contains(ts)) {
            self.execute(
                "DELETE FROM offers WHERE session = ? AND agent = ? AND ts = ?",
                (session, actor, ts),
            )?;
        }
        Ok(())
    }

    pub fn listings_of(&self, session: &str) -> Result<Vec<i64>> {
        self.select("offers", "SELECT DISTINCT listing FROM offers WHERE session = ?", [session], |row| {
            row.get(0)
        })
    }

    /// With its entries. `None` for one that only a newer agentctl can decode.
    pub fn listing(&self, id: i64) -> Result<Option<Listing>> {
        let sql = "SELECT json FROM listing_changes WHERE id = ?";
        let stored: Option<StoredListing> =
            self.select_one("listing_changes", sql, [id], |row| Ok(json_column(row, 0).ok()))?.flatten();
        let Some(stored) = stored else { return Ok(None) };
        let mut entries: Vec<Listed> = Vec::new();
        for numbers in &stored.added {
            let sql = "SELECT json FROM listed WHERE id BETWEEN ? AND ? ORDER BY id";
            self.each_row("listed", sql, numbers.range().into_inner(), |row| {
                entries.extend(json_column(row, 0).ok());
                Ok(())
            })?;
        }
        Ok(Some(stored.with_entries(entries)))
    }

    /// Every distinct change to a listing, but for those that only a newer agentctl can decode.
    pub fn all_listings(&self) -> Result<HashMap<i64, StoredListing>> {
        let mut all = HashMap::default();
        self.each_row("listing_changes", "SELECT id, json FROM listing_changes", (), |row| {
            if let Ok(listing) = json_column(row, 1) {
                all.insert(row.get(0)?, listing);
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// Every entry of those, with its number.
    pub fn all_listed(&self) -> Result<Vec<(usize, Channel, Listed)>> {
        let mut all = Vec::new();
        self.each_row("listed", "SELECT id, channel, json FROM listed", (), |row| {
            if let (Ok(channel), Ok(listed)) = (json_column(row, 1), json_column(row, 2)) {
                all.push((row.get(0)?, channel, listed));
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// By session, then by actor, and then in time order.
    pub fn listing_changes(&self) -> Result<HashMap<String, Vec<ListingChange>>> {
        let mut all: HashMap<String, Vec<ListingChange>> = HashMap::default();
        self.each_row(
            "offers",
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
