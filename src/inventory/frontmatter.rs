//! Frontmatter, read with Claude Code's own leniencies and no others.

use std::collections::HashMap;

use gray_matter::Pod;
use gray_matter::engine::{Engine, YAML};

pub struct Frontmatter<'a> {
    /// From the end of the opening `---` up to the closing one, so its lines number as the file's do.
    pub source: &'a str,
    pub fields: HashMap<String, Pod>,
    /// Whether the closing `---` is in the middle of a line.
    pub ends_mid_line: bool,
}

#[derive(Debug, PartialEq)]
pub enum Failure {
    NotAtStart,
    Unclosed,
    Yaml { line: usize, cause: String },
}

pub fn parse(text: &str) -> Result<Frontmatter<'_>, Failure> {
    let rest = text.strip_prefix("---").ok_or(Failure::NotAtStart)?;
    if !rest.split_once('\n').is_some_and(|(opening, _)| opening.trim().is_empty()) {
        return Err(Failure::NotAtStart);
    }
    let (source, _) = rest.split_once("---").ok_or(Failure::Unclosed)?;
    let yaml = source.replace("\r\n", "\n");
    if is_explosive(&yaml) {
        return Err(Failure::Yaml {
            line: 1,
            cause: "it is nested too deeply, or has too many aliases".into(),
        });
    }
    let fields = match load(&yaml).or_else(|_| load(&map_lines(&yaml, quoted)))? {
        Pod::Hash(fields) => fields,
        _ => HashMap::new(),
    };
    let last_line = source.rsplit('\n').next().unwrap_or_default();
    Ok(Frontmatter { source, fields, ends_mid_line: !last_line.trim().is_empty() })
}

impl Frontmatter<'_> {
    /// Falls back to the first line if the key is missing.
    pub fn line_of(&self, key: &str) -> usize {
        self.find(key).map_or(1, |(line, _)| line)
    }

    /// The line of a top-level key, from 1, and the text after its colon.
    pub fn find(&self, key: &str) -> Option<(usize, &str)> {
        let lines = self.source.lines().enumerate();
        lines
            .filter_map(|(at, line)| {
                Some((at + 1, line.strip_prefix(key)?.trim_start().strip_prefix(':')?.trim()))
            })
            .last()
    }
}

/// Claude Code's parser takes tabs for spaces and keeps the last of a repeated key; ours does neither.
fn load(yaml: &str) -> Result<Pod, Failure> {
    let attempt = |yaml: &str| YAML::parse(yaml).map_err(|error| error.to_string());
    let spaced = || yaml.replace('\t', " ");
    let loaded =
        attempt(yaml).or_else(|cause| if yaml.contains('\t') { attempt(&spaced()) } else { Err(cause) });
    let loaded = loaded.or_else(|cause| {
        if cause.contains("duplicated key") { attempt(&without_repeats(&spaced())) } else { Err(cause) }
    });
    loaded.map_err(|cause| {
        let line = cause.rsplit_once(" line ").and_then(|(_, place)| place.split(' ').next()?.parse().ok());
        let cause =
            cause.split(" at byte ").next().unwrap_or_default().trim_start_matches("Deserialize error: ");
        Failure::Yaml { line: line.unwrap_or(1).min(yaml.lines().count()).max(1), cause: cause.into() }
    })
}

fn map_lines(yaml: &str, change: impl Fn(&str) -> Option<String>) -> String {
    yaml.split('\n').map(|line| change(line).unwrap_or_else(|| line.into())).collect::<Vec<_>>().join("\n")
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    (is_key && (value.is_empty() || value.starts_with([' ', '\t']))).then(|| (key, value.trim()))
}

/// Claude Code's second attempt puts quotes around top-level values that YAML could trip on.
fn quoted(line: &str) -> Option<String> {
    let (key, value) = key_and_value(line)?;
    let is_quoted = ['"', '\''].iter().any(|quote| value.starts_with(*quote) && value.ends_with(*quote));
    let is_risky = value.contains(": ") || value.contains(|c| "{}[]*&#!|>%@`".contains(c));
    (is_risky && !is_quoted)
        .then(|| format!("{key}: \"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// Renames all but the last of each repeated key, which keeps the structure and the line numbers.
fn without_repeats(yaml: &str) -> String {
    let mut later_keys: Vec<(usize, std::collections::HashSet<&str>)> = Vec::new();
    let mut lines: Vec<String> = Vec::new();
    for line in yaml.rsplit('\n') {
        let (body, mut renamed) = (line.trim_start(), None);
        let indent = line.len() - body.len();
        if !body.is_empty() && !body.starts_with('#') {
            later_keys.retain(|(depth, _)| *depth <= indent);
        }
        if let Some((key, _)) = key_and_value(body) {
            if later_keys.last().is_none_or(|(depth, _)| *depth != indent) {
                later_keys.push((indent, Default::default()));
            }
            if later_keys.last_mut().is_some_and(|(_, keys)| !keys.insert(key)) {
                renamed = Some(format!("{}{REPEATED}{}-{body}", &line[..indent], lines.len()));
            }
        }
        lines.push(renamed.unwrap_or_else(|| line.into()));
    }
    lines.into_iter().rev().collect::<Vec<_>>().join("\n")
}

/// Starts the name of a key that a later one replaced.
pub const REPEATED: &str = "repeated-key-";

/// The YAML library recurses on nesting and copies on every alias, so a small file could crash it.
fn is_explosive(yaml: &str) -> bool {
    let prefix = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-', '?', ':']).len();
    let words = || yaml.split(|c: char| c.is_whitespace() || ",[]{}".contains(c));
    let anchors: std::collections::HashSet<&str> =
        words().filter_map(|word| word.strip_prefix('&')).filter(|name| !name.is_empty()).collect();
    let aliases =
        words().filter(|word| word.strip_prefix('*').is_some_and(|name| anchors.contains(name))).count();
    aliases > 12 || yaml.split(['\n', '\r']).any(|line| prefix(line) > 200)
}
