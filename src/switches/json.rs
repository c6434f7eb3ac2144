//! The JSON of `disable` and `enable`.

use serde::Serialize;

use super::proof::Proof;
use crate::config::places::Places;
use crate::config::switched::Switched;
use crate::model::Kind;
use crate::sys::clock;

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SwitchesJson {
    #[serde(rename = "switches")]
    InEffect(Vec<SwitchJson>),
    Disabled(Vec<SwitchJson>),
    Enabled(Vec<SwitchJson>),
}

#[derive(Serialize)]
pub struct SwitchJson {
    kind: Kind,
    name: String,
    project: Option<String>,
    file: String,
    since: String,
    tokens_saved: u64,
    confirmed: Option<bool>,
}

impl SwitchJson {
    pub fn new(switch: &Switched, places: &Places) -> Self {
        let whole = |path: &String| places.expand(path).display().to_string();
        Self {
            kind: switch.kind,
            name: switch.name.clone(),
            project: switch.project.as_ref().map(whole),
            file: whole(&switch.file),
            since: clock::iso(switch.since),
            tokens_saved: switch.tokens,
            confirmed: None,
        }
    }

    pub fn with_proof(proof: &Proof, places: &Places) -> Self {
        Self {
            tokens_saved: proof.tokens_saved,
            confirmed: proof.confirmed,
            ..Self::new(&proof.switch, places)
        }
    }
}
