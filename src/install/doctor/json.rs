//! `doctor --json`.

use serde::Serialize;

use super::Check;

#[derive(Serialize)]
pub struct Doctor<'a> {
    pub checks: &'a [Check],
}
