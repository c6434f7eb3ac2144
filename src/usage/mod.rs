//! From facts to invocations, and from invocations to totals. No I/O.

pub mod breakdown;
pub mod carrying;
pub mod index;
pub mod join;
pub mod offered;
pub mod run_cost;
pub mod spend;
pub mod tally;
