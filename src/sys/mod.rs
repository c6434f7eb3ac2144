//! Utilities for every other folder: time, files and text.

pub mod clock;
pub mod fault;
pub mod files;
pub mod jsonl;
pub mod keyed;
pub mod lines;
pub mod moving;
pub mod platform;
pub mod program;
pub mod protected;
pub mod raw;
pub mod redact;
pub mod secrets;
pub mod shell;
pub mod split;
pub mod text;

/// A hash that is the same in every release, because history stores it.
pub fn stable_hash(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}

/// For serde, to leave a field out of what is stored. Most fields of most rows have their default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
