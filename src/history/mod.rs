//! What has been recorded: the join from facts to runs, the database, the ledgers, and the sync that fills them.

pub mod copies;
pub mod join;
pub mod json;
pub mod parts;
pub mod projects;
pub mod requests;
pub mod run_cost;
pub mod startup;
pub mod store;
pub mod sync;
pub mod tally;
pub mod traces;
