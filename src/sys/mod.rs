//! What every other folder stands on: time, places, settings, files and text.

pub mod clock;
pub mod config;
pub mod fault;
pub mod files;
pub mod jsonl;
pub mod lines;
pub mod places;
pub mod project;
pub mod raw;
pub mod redact;
pub mod rule_limits;
pub mod text;

/// An enum with one lowercase word per variant, the same in JSON, SQL and on the command line.
macro_rules! words {
    ($(#[$about:meta])* $name:ident { $($(#[$mark:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, clap::ValueEnum)]
        pub enum $name {
            $($(#[$mark])* #[serde(rename = $word)] #[value(name = $word)] $variant),+
        }

        impl $name {
            #[allow(dead_code, reason = "some are only ever serialised")]
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }
    };
}
pub(crate) use words;

words!(Severity { Info = "info", Warning = "warning", Error = "error" });

/// A hash that is the same in every release, because history stores it.
pub fn stable_hash(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}
