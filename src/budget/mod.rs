//! What a live session has spent so far: the budget guard and the status line.

pub mod cut_off;
pub mod guard;
pub mod json;
pub mod meter;
pub mod text;
