//! What one conversation would have saved with another cache lifetime, or with earlier compaction.

use crate::config::prices::Rates;
use crate::history::parts::{self, RebuildCause};
use crate::history::requests::PricedRequest;
use crate::model::Request;
use crate::sys::clock::{HOUR, MINUTE};

pub const COMPACT_WINDOW: u64 = 200_000;
/// Claude Code compacts this many tokens below its window.
pub const COMPACTS_BELOW_WINDOW: u64 = 33_000;
pub const COMPACTS_AT: u64 = COMPACT_WINDOW - COMPACTS_BELOW_WINDOW;
/// The room that a conversation needs above its start-up, which no compaction can drop.
pub const LEAST_GROWTH: u64 = 60_000;
/// What a compaction leaves above the start-up: the summary, and the files that are attached again.
const SUMMARY_TOKENS: u64 = 20_000;
/// The output that writing the summary takes.
const SUMMARY_OUTPUT: f64 = 8_000.0;

/// USD. Each is negative where the change would have cost more.
#[derive(Clone, Copy, Default)]
pub struct Savings {
    pub with_an_hour: f64,
    pub with_five_minutes: f64,
    pub by_compacting: f64,
}

impl std::ops::AddAssign for Savings {
    fn add_assign(&mut self, other: Self) {
        self.with_an_hour += other.with_an_hour;
        self.with_five_minutes += other.with_five_minutes;
        self.by_compacting += other.by_compacting;
    }
}

/// Only the included requests add to the savings. The others still decide the size of the context, and the cache's state.
pub fn savings(requests: &[PricedRequest], is_included: impl Fn(&PricedRequest) -> bool) -> Savings {
    let mut savings = Savings::default();
    let mut before: Option<&Request> = None;
    let mut start_up = 0;
    // The tokens that the imagined compactions have taken out of the real context.
    let mut compacted_away = 0;
    // Whether the latest write to the cache was for an hour.
    let mut is_hourly = false;
    parts::each_request(requests, |priced, paid| {
        let (request, tokens) = (&priced.request, priced.request.tokens);
        let size = tokens.prompt();
        if size == 0 {
            return;
        }
        match before {
            None => start_up = size,
            // After a real compaction, the imagined context is the real one again.
            Some(before) if parts::is_compaction(before, request) => compacted_away = 0,
            Some(_) => {}
        }
        let imagined_size = size.saturating_sub(compacted_away);
        let compacts = imagined_size > COMPACTS_AT.max(start_up.saturating_add(LEAST_GROWTH));
        if compacts {
            compacted_away = size - start_up - SUMMARY_TOKENS;
        }
        if let Some(rates) = priced.rates.filter(|_| is_included(priced)) {
            savings.by_compacting += compacted_away.min(size) as f64 * rates.cache_read;
            if compacts {
                savings.by_compacting -= cost_of_compacting(imagined_size, rates);
            }

            // Every write would pay the other lifetime's price.
            let premium = rates.cache_write_1h - rates.cache_write_5m;
            savings.with_an_hour -= tokens.cache_write.saturating_sub(tokens.cache_write_1h) as f64 * premium;
            savings.with_five_minutes += tokens.cache_write_1h as f64 * premium;
            if let Some(before) = before {
                let pause = request.ts.saturating_sub(before.ts);
                // With an hour, what was written again after a shorter pause would have been read.
                if paid.rebuild == Some(RebuildCause::Expired) && pause < HOUR {
                    let rewritten = parts::rewritten_tokens(before, request) as f64;
                    savings.with_an_hour += rewritten * (rates.cache_write_1h - rates.cache_read);
                }
                // With five minutes, what was read after a longer pause would have been written again.
                if is_hourly && pause > 5 * MINUTE {
                    savings.with_five_minutes -=
                        tokens.cache_read as f64 * (rates.cache_write_5m - rates.cache_read);
                }
            }
        }
        if tokens.cache_write > 0 {
            is_hourly = tokens.is_kept_for_an_hour();
        }
        before = Some(request);
    });
    savings
}

/// A compaction reads the context once and writes a summary. What is left is then cached anew, at twice the
/// input price, which is the higher of the two prices of a write.
fn cost_of_compacting(size: u64, rates: Rates) -> f64 {
    size as f64 * rates.cache_read + SUMMARY_OUTPUT * rates.output + SUMMARY_TOKENS as f64 * 2.0 * rates.input
}

/// What one more token at the start would have cost over these requests. The start is the first thing to be
/// cached, so it is read wherever anything is, and otherwise paid for like the rest of its request.
pub fn usd_per_start_token(requests: &[&PricedRequest]) -> f64 {
    let mut sum = 0.0;
    for priced in requests {
        let (tokens, Some(rates)) = (priced.request.tokens, priced.rates) else { continue };
        sum += match tokens {
            _ if tokens.cache_read > 0 => rates.cache_read,
            _ if tokens.is_kept_for_an_hour() => rates.cache_write_1h,
            _ if tokens.cache_write > 0 => rates.cache_write_5m,
            _ if tokens.input > 0 => rates.input,
            _ => 0.0,
        };
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::prices::{self, Prices};

    /// Each request's minute and tokens. A million cost $1 in, $5 out, $0.10 read, and $1.25 or $2 written.
    fn replayed(requests: &[(i64, [u64; 5])]) -> [f64; 3] {
        let prices = Prices::with_overrides(&Default::default()).unwrap();
        let priced = |(minute, tokens): &(i64, [u64; 5])| {
            let request = Request {
                ts: minute * MINUTE,
                model: "claude-haiku-4-5".into(),
                tokens: (*tokens).into(),
                ..Request::default()
            };
            PricedRequest::new(0, request, &prices)
        };
        let saved = savings(&requests.iter().map(priced).collect::<Vec<_>>(), |_| true);
        [saved.with_an_hour, saved.with_five_minutes, saved.by_compacting].map(prices::round)
    }

    #[test]
    fn an_hour_pays_only_for_pauses_that_it_bridges() {
        let (written, hourly, read) =
            ([0, 0, 0, 100_000, 0], [0, 0, 0, 100_000, 100_000], [0, 0, 100_000, 0, 0]);
        assert_eq!(replayed(&[(0, written), (10, written)]), [0.04, 0.0, 0.0]);
        assert_eq!(replayed(&[(0, written), (70, written)]), [-0.15, 0.0, 0.0]);
        assert_eq!(replayed(&[(0, hourly), (1, read)]), [0.0, 0.075, 0.0]);
        assert_eq!(replayed(&[(0, hourly), (10, read)]), [0.0, -0.04, 0.0]);
    }

    #[test]
    fn a_compaction_is_paid_once_and_saves_until_the_real_size_falls() {
        let read = |tokens| (0, [0, 0, tokens, 0, 0]);
        // It costs $0.11, and leaves out 260,000 tokens twice.
        assert_eq!(replayed(&[read(20_000), read(300_000), read(310_000), read(50_000)])[2], -0.058);
    }
}
