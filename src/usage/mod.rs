//! From facts to invocations, and from invocations to totals. No I/O.

pub mod breakdown;
pub mod invocation;
pub mod join;
pub mod prices;
pub mod tally;
