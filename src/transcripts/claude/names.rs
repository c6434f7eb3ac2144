//! Searches a transcript for the names of items.
//!
//! Every record is searched, also one of a type that we do not know. This file lists the exceptions: the places
//! that name items whether or not anyone wants them, such as listings, results and the model's own words.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::scan;
use crate::model::name_finder::{Counts, NameFinder, Reference};
use crate::model::traces::{Place, Traces};
use crate::model::words::is_plain_word;
use crate::sys::clock::{self, Millis};
use crate::sys::files::Stamp;
use crate::sys::jsonl;
use crate::sys::lines::{Line, Lines, Position};
use crate::sys::raw::Raw;
use crate::sys::split::Splitter;

/// Records that copy whole requests, or hold the model's own summaries.
const UNSEARCHED_RECORDS: [&str; 4] = ["progress", "summary", "ai-title", "away_summary"];
const UNSEARCHED_ATTACHMENTS: [&str; 11] = [
    // Listings.
    "agent_listing_delta",
    "skill_listing",
    "dynamic_skill",
    "deferred_tools_delta",
    "deferred_tools_record",
    "mcp_instructions_delta",
    // CLAUDE.md and rules, which are searched as files.
    "instructions",
    "nested_memory",
    // An agent's answer, and the working folder.
    "structured_output",
    "task_status",
    "environment",
];
/// Fields of any record or attachment that hold an id, a type, the working folder, a result or a listing.
const UNSEARCHED_FIELDS: [&str; 19] = [
    "type",
    "subtype",
    "uuid",
    "parentUuid",
    "leafUuid",
    "sessionId",
    "session_id",
    "agentId",
    "requestId",
    "promptId",
    "toolUseID",
    "timestamp",
    "cwd",
    "attributionPlugin",
    "toolUseResult",
    "toolResultParts",
    "mcpMeta",
    "toolLimits",
    "availableCommandNames",
];
/// The records whose other fields we know.
const KNOWN_RECORDS: [&str; 7] =
    ["user", "assistant", "attachment", "system", "queue-operation", "permission-mode", "mode"];
/// In those, these fields hold one of Claude Code's own words. `"permissionMode": "plan"` is no use of `/plan`.
const FIELDS_OF_FIXED_WORDS: [&str; 9] = [
    "userType",
    "entrypoint",
    "version",
    "permissionMode",
    "mode",
    "level",
    "operation",
    "renderedRole",
    "effort",
];
/// How a text starts that is the output of a command of Claude Code's, of the shell, or of agentctl.
const OUTPUT_OPENINGS: [&str; 5] =
    ["<local-command-std", "<bash-stdout>", "<bash-stderr>", "## Context Usage", "agentctl: "];
/// agentctl's own files, which name every agent.
const OWN_FILES: [&str; 2] = ["agents/INDEX.md", "agent-usage-latest.md"];
/// A value that is nested more deeply is searched as one text.
const DEEPEST: usize = 32;
/// A longer input is a file's content, in which a star is no wildcard.
const LONGEST_WITH_WILDCARDS: usize = 4096;
const LONGEST_TYPE: usize = 60;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static FOLDER_OF_ITEMS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i-u)\.claude[\w-]*["'/\\, ]+(?:skills|agents|commands|plugins)\b"#));
/// A Claude folder, though not a worktree that lies in one.
static CLAUDE_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"CLAUDE_CONFIG_DIR|\.claude[\w-]*(?:$|[^\w/\\-]|[/\\](?:$|[^w]))"));
static WORD_FOR_ITEMS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b(?:skills|agents|commands|plugins)\b"));
/// The output of one of Claude Code's commands or of the shell. It may have been cut before its closing tag.
static OUTPUT_ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)<(?:local-command|bash)-std(?:out|err)>.*?(?:</(?:local-command|bash)-std(?:out|err)>|$)")
});
static COMPLETION_MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)<task-notification>.*?</task-notification>"));
/// One command of a shell's line that runs agentctl.
static OWN_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)(?:^|[;&|(]|<bash-input>)\s*(?:\w+=\S*\s+)*(?:npx\s+)?(?:[^\s;&|]*[/\\]|claude-)?agentctl(?:\.exe)?["']?(?:$|[ \t][^;&|`$\n]*)"#,
    )
});
/// The same in prose, where only backticks tell where it ends.
static OWN_COMMAND_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`agentctl [^`;&|\n]*`"));

/// How far a file has been searched.
#[derive(Clone, Copy, Default)]
pub struct SearchedPart {
    pub stamp: Stamp,
    /// The end of the last whole line.
    pub offset: u64,
    /// Tells a file that has grown from one that was rewritten.
    pub check: u64,
}

/// Searches what follows `earlier`. `session_folder` is where the session was started.
pub fn search(
    path: &Path,
    earlier: Option<SearchedPart>,
    session_folder: Option<&str>,
    finder: &NameFinder,
) -> io::Result<(Traces, SearchedPart)> {
    let mut file = File::open(path)?;
    let stamp = Stamp::from(&file.metadata()?);
    let has_only_grown = |part: &SearchedPart| {
        stamp.size > part.stamp.size
            && scan::content_check(&file, part.offset).is_ok_and(|check| check == part.check)
    };
    let offset = earlier.filter(has_only_grown).map_or(0, |part| part.offset);
    file.seek(SeekFrom::Start(offset))?;
    let mut lines = Lines::resuming(&file, Position { offset, lines: 0 }, stamp.size - offset);
    let mut search = FileSearch { finder, time: None, first_time: None, latest: HashMap::new() };
    while let Some(line) = lines.next()? {
        search.take_line(&line);
    }
    let offset = lines.position().offset;
    let part = SearchedPart { stamp, offset, check: scan::content_check(&file, offset)? };
    Ok((search.into_traces(session_folder, stamp.modified()), part))
}

struct FileSearch<'a> {
    finder: &'a NameFinder,
    /// The time of the last record that had one. Some records have none.
    time: Option<Millis>,
    first_time: Option<Millis>,
    /// By the reference and the record's working folder.
    latest: HashMap<(Reference, Option<String>), (Option<Millis>, Place)>,
}

impl FileSearch<'_> {
    fn take_line(&mut self, line: &Line<'_>) {
        let Some(bytes) = line.bytes else { return };
        let damage = jsonl::read(line, "sessionId", &mut |text| {
            let mut record = Vec::new();
            let mut json = Splitter::new(text);
            let is_object = json.object(|key, json| {
                record.push((key, Raw::new(json.value()?)));
                Some(())
            });
            if is_object.is_none() || json.peek().is_some() {
                return Err(serde::de::Error::custom("not one JSON object"));
            }
            self.take_record(&record);
            Ok(())
        });
        if damage.is_some() {
            self.take_damaged_line(&String::from_utf8_lossy(bytes));
        }
    }

    fn advance_to(&mut self, time: Option<Millis>) {
        self.time = time.or(self.time);
        self.first_time = self.first_time.or(time);
    }

    fn take_record(&mut self, record: &[(&str, Raw<'_>)]) {
        self.advance_to(field(record, "timestamp").text().and_then(|text| clock::parse(&text)));
        let cwd = field(record, "cwd").string();
        let mut search = RecordSearch { finder: self.finder, cwd: cwd.as_deref(), found: Vec::new() };
        search.record(record);
        for (reference, place) in search.found {
            self.note(reference, cwd.clone(), place);
        }
    }

    /// Nothing says which part of a damaged line is which, so all of it counts unless it is plainly a listing or a
    /// result.
    fn take_damaged_line(&mut self, text: &str) {
        let has_any = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
        if has_any(&["\"tool_result\"", "_listing", "_delta\""]) && !has_any(&["\"tool_use\"", "<command-"]) {
            return;
        }
        let after_each_key = text.split("\"timestamp\"").skip(1);
        let own_time = after_each_key.filter_map(|rest| clock::parse(rest.split('"').nth(1)?)).max();
        self.advance_to(own_time.max(self.time));
        for reference in self.finder.find(text, Counts::EveryWord) {
            self.note(reference, None, Place::DamagedLine);
        }
    }

    fn note(&mut self, reference: Reference, cwd: Option<String>, place: Place) {
        let key = (reference, cwd);
        if self.latest.get(&key).is_none_or(|(known, _)| *known < self.time) {
            self.latest.insert(key, (self.time, place));
        }
    }

    /// A session keeps the items of the folder that it started in, wherever its shell goes. It can also move to
    /// another project for good. So a name counts in both folders.
    fn into_traces(self, session_folder: Option<&str>, modified: Millis) -> Traces {
        let mut traces = Traces::default();
        for ((reference, cwd), (time, place)) in self.latest {
            let ts = time.or(self.first_time).unwrap_or(modified);
            if cwd.is_some() {
                traces.add(self.finder.trace(reference), cwd, ts, Some(place.clone()));
            }
            traces.add(self.finder.trace(reference), session_folder.map(Into::into), ts, Some(place));
        }
        traces
    }
}

struct RecordSearch<'a> {
    finder: &'a NameFinder,
    cwd: Option<&'a str>,
    found: Vec<(Reference, Place)>,
}

impl RecordSearch<'_> {
    fn record(&mut self, record: &[(&str, Raw<'_>)]) {
        let kind = field(record, "type").text().unwrap_or_default();
        let subtype = field(record, "subtype").text().unwrap_or_default();
        let attachment = field(record, "attachment").fields();
        let attachment_kind = field(&attachment, "type").text().unwrap_or_default();
        let filename = field(&attachment, "filename").text().unwrap_or_default().replace('\\', "/");
        if kind.starts_with("api-request")
            || UNSEARCHED_RECORDS.iter().any(|name| kind == *name || subtype == *name)
            || UNSEARCHED_ATTACHMENTS.contains(&&*attachment_kind)
            || OWN_FILES.iter().any(|name| filename.ends_with(name))
            || field(record, "isCompactSummary").is_true()
            || runs_only_agentctl(&attachment)
            || subtype == "local_command"
                && field(record, "content").text().is_some_and(|text| is_output(&text))
        {
            return;
        }
        let place = match [&*attachment_kind, &subtype, &kind].into_iter().find(|name| !name.is_empty()) {
            Some("user" | "queue-operation" | "queued_command" | "last-prompt") => Place::Prompt,
            Some("call-started" | "declined-call") => Place::ToolInput,
            _ if !filename.is_empty() => Place::AttachedFile,
            name => Place::Record(name.map(|name| name.chars().take(LONGEST_TYPE).collect())),
        };
        let is_known = KNOWN_RECORDS.contains(&&*kind);
        // What was sent for such an attachment repeats its listing.
        let has_listing = field(&attachment, "availableCommandNames").is_present();
        for &(key, value) in record {
            match key {
                _ if UNSEARCHED_FIELDS.contains(&key) => {}
                _ if is_known && FIELDS_OF_FIXED_WORDS.contains(&key) => {}
                "rendered" if has_listing => {}
                "message" if kind == "user" || kind == "assistant" => {
                    self.message(value, kind == "assistant", &place);
                }
                "attachment" if attachment_kind == "prompt_snapshot" => {
                    self.value("", field(&attachment, "systemPrompt"), &place, 0);
                }
                "attachment" if !attachment.is_empty() => {
                    for &(key, value) in attachment.iter().filter(|(key, _)| !UNSEARCHED_FIELDS.contains(key))
                    {
                        self.value(key, value, &place, 0);
                    }
                }
                _ => self.value(key, value, &place, 0),
            }
        }
    }

    fn message(&mut self, message: Raw<'_>, is_the_models: bool, place: &Place) {
        let content = field(&message.fields(), "content");
        if !is_the_models && !content.json().starts_with('[') {
            return self.value("", content, place, 0);
        }
        for block in content.items() {
            let fields = block.fields();
            match &*field(&fields, "type").text().unwrap_or_default() {
                "text" if !is_the_models => self.value("", field(&fields, "text"), place, 0),
                "text" | "thinking" | "redacted_thinking" | "image" => {}
                kind if kind.ends_with("tool_result") => {}
                "tool_use" => self.call(field(&fields, "name"), field(&fields, "input")),
                _ => self.value("", block, place, 0),
            }
        }
    }

    fn call(&mut self, tool: Raw<'_>, input: Raw<'_>) {
        // The built-in tool `Read` is no use of a skill called `read`.
        if tool.text().is_some_and(|name| !is_plain_word(&name)) {
            self.value("", tool, &Place::ToolInput, 0);
        }
        self.value("", input, &Place::ToolInput, 0);
        // A command that runs inside an item's folder uses its files without naming them.
        if let Some(cwd) = self.cwd {
            self.add(self.finder.find(cwd, Counts::OnlyPaths), &Place::ToolInput);
        }
    }

    /// Searches every text in a value. `key` is the name of the field that holds it.
    fn value(&mut self, key: &str, value: Raw<'_>, place: &Place, depth: usize) {
        if let Some(text) = value.text() {
            return self.text(&text, key == "command", place);
        }
        if depth == DEEPEST {
            return self.text(value.json(), false, place);
        }
        for item in value.items() {
            self.value(key, item, place, depth + 1);
        }
        let fields = value.fields();
        let is_about_agentctl = runs_only_agentctl(&fields);
        for (key, value) in fields {
            // The keys of a tool's input and of an attached file are ordinary words, such as `command`.
            if matches!(place, Place::Record(_)) || !is_plain_word(key) {
                self.text(key, false, place);
            }
            // A block of a prompt and an attached file's content have a type, such as `document`.
            let is_a_type =
                key == "type" && matches!(place, Place::Prompt | Place::AttachedFile) && depth == 0;
            let describes_agentctl = is_about_agentctl && key == "description";
            if !is_a_type && !describes_agentctl {
                self.value(key, value, place, depth + 1);
            }
        }
    }

    fn text(&mut self, text: &str, is_command: bool, place: &Place) {
        let is_command = is_command || text.starts_with("<bash-input>");
        let mut text = Cow::Borrowed(text);
        if is_output(&text) {
            // A prompt may open with pasted output, and go on to ask for something.
            text = match text.trim_start() {
                pasted if pasted.starts_with('<') => {
                    OUTPUT_ELEMENT.replace_all(pasted, "\n").into_owned().into()
                }
                pasted if pasted.starts_with("agentctl") && *place == Place::Prompt => {
                    pasted.split_once('\n').unwrap_or_default().1.to_owned().into()
                }
                _ => return,
            };
        }
        if text.contains("<task-notification>") {
            text = COMPLETION_MESSAGE.replace_all(&text, "\n").into_owned().into();
        }
        if text.contains("agentctl") {
            self.add(self.finder.find(&text, Counts::OnlyPaths), place);
            let own_command = if is_command { &OWN_COMMAND } else { &OWN_COMMAND_IN_PROSE };
            text = own_command.replace_all(&text, ";").into_owned().into();
        }
        let is_given_to_a_tool = is_command || *place == Place::ToolInput;
        let is_in_text_or_cwd =
            |is_there: &dyn Fn(&str) -> bool| is_there(&text) || self.cwd.is_some_and(is_there);
        let names_their_folder = |text: &str| text.contains(".claude") && FOLDER_OF_ITEMS.is_match(text);
        // A command can get there in steps, as in `cd ~/.claude && cat agents/*.md`.
        let is_among_items = (is_given_to_a_tool && is_in_text_or_cwd(&names_their_folder))
            || (is_command
                && is_in_text_or_cwd(&|text| CLAUDE_FOLDER.is_match(text))
                && is_in_text_or_cwd(&|text| WORD_FOR_ITEMS.is_match(text)));
        if is_among_items && text.len() <= LONGEST_WITH_WILDCARDS {
            self.add(self.finder.find_by_wildcards(&text), place);
        }
        // In `for s in pdf docx; do python ~/.claude/skills/$s/run.py; done`, any word may pick an item.
        let counts = if is_among_items && is_command { Counts::EveryWord } else { Counts::NamesInContext };
        self.add(self.finder.find(&text, counts), place);
    }

    fn add(&mut self, references: Vec<Reference>, place: &Place) {
        self.found.extend(references.into_iter().map(|reference| (reference, place.clone())));
    }
}

fn is_output(text: &str) -> bool {
    OUTPUT_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))
}

fn field<'a>(fields: &[(&str, Raw<'a>)], name: &str) -> Raw<'a> {
    fields.iter().find(|(key, _)| *key == name).map(|(_, value)| *value).unwrap_or_default()
}

/// Whether this input of a call, or record of a hook, has a `command` that runs agentctl and nothing else.
fn runs_only_agentctl(fields: &[(&str, Raw<'_>)]) -> bool {
    let command = field(fields, "command");
    command.json().contains("agentctl")
        && command.text().is_some_and(|command| OWN_COMMAND.replace_all(&command, "").trim().is_empty())
}
