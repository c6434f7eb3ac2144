//! What to do next.

pub mod next_steps;
