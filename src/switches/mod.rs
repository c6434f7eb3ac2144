//! `agentctl disable` and `enable`: what a switch reaches and saves, and whether it worked. `change` writes it.

pub mod cautions;
pub mod json;
pub mod proof;
pub mod reach;
pub mod savings;
pub mod setup;
pub mod text;
pub mod tools;
