//! A conversation's real first request, and the ratio of bytes to tokens that it shows.

use anyhow::Result;

use super::store::Store;
use crate::model::Actor;
use crate::model::listing::TokenScale;
use crate::model::startup::Startup;

/// How many sessions are tried for a ratio.
const MOST_SESSIONS: usize = 3;

/// `None` where it made no request with a known size.
pub fn load(store: &Store, session: &str, actor: &Actor) -> Result<Option<Startup>> {
    let requests = store.requests(session, actor)?;
    let sizes = requests.values().map(|request| (request.ts, request.tokens.prompt()));
    let Some((_, tokens)) = sizes.filter(|(_, size)| *size > 0).min() else { return Ok(None) };
    Ok(Some(Startup::new(store.opening(session, actor)?.unwrap_or_default(), tokens)))
}

/// That of the newest session whose transcript explains its first request.
pub fn token_scale(store: &Store) -> Result<TokenScale> {
    for session in store.sessions_with_snapshots(MOST_SESSIONS)? {
        if let Some(scale) = load(store, &session, &Actor::Main)?.and_then(|startup| startup.scale) {
            return Ok(scale);
        }
    }
    Ok(TokenScale::default())
}
