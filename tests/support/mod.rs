//! A scratch home with the real program in it, a fixed clock and an empty environment.
//! Each test binary and the benchmark use a different part of it.
#![allow(dead_code, unused_imports)]

#[path = "../../src/sys/clock.rs"]
pub mod clock;
#[path = "../../src/transcripts/claude/compose.rs"]
pub mod compose;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clock::Millis;
use compose::Script;
use serde_json::{Value, json};

/// 2026-06-15T12:00:00Z.
pub const NOW: Millis = 1_781_524_800_000;
pub const BINARY: &str = env!("CARGO_BIN_EXE_agentctl");

pub struct Home {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub now: Millis,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    root: PathBuf,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        fs::create_dir_all(root.join(".claude/agentctl")).unwrap();
        let home = Self { _folder: folder, root, now: NOW };
        home.write(".claude/agentctl/config.toml", "origin = \"test\"\n");
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn ledger_path(&self) -> PathBuf {
        self.path(".claude/agentctl/agent-invocations.jsonl")
    }

    pub fn write(&self, relative: &str, body: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, body).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// A user agent whose file is named after it.
    pub fn define(&self, name: &str) -> PathBuf {
        self.write(
            &format!(".claude/agents/{name}.md"),
            format!("---\nname: {name}\ndescription: Does {name} work.\n---\nBody.\n"),
        )
    }

    /// A skill in `folder`, a year old. Returns the folder in full, as a transcript spells it.
    pub fn skill(&self, folder: &str, frontmatter: &str) -> String {
        let file = self.write(&format!("{folder}/SKILL.md"), format!("---\n{frontmatter}\n---\nBody.\n"));
        let long_ago =
            std::time::UNIX_EPOCH + std::time::Duration::from_millis((NOW - 365 * clock::DAY) as u64);
        fs::File::options().write(true).open(file).unwrap().set_modified(long_ago).unwrap();
        self.path(folder).to_string_lossy().into()
    }

    /// Installs and enables `NAME@market` for each name, in `plugins/NAME`.
    pub fn plugins(&self, names: &[&str]) {
        let mut installed = json!({"version": 2, "plugins": {}});
        let mut settings = json!({"enabledPlugins": {}});
        for name in names {
            let id = format!("{name}@market");
            self.write(
                &format!("plugins/{name}/.claude-plugin/plugin.json"),
                json!({"name": name}).to_string(),
            );
            installed["plugins"][&id] =
                json!([{"scope": "user", "installPath": self.path(&format!("plugins/{name}"))}]);
            settings["enabledPlugins"][&id] = true.into();
        }
        self.write(".claude/plugins/installed_plugins.json", installed.to_string());
        self.write(".claude/settings.json", format!("{settings:#}"));
    }

    /// A session in `~/shop` that began `ago` before the clock, with its first prompt written.
    pub fn session(&self, id: &str, ago: Millis) -> Script {
        let mut script = Script::new(id, &self.path("shop").to_string_lossy(), self.now - ago);
        script.prompt("Go.");
        script
    }

    pub fn save(&self, main: &Script) -> PathBuf {
        self.write(&format!(".claude/projects/shop/{}.jsonl", main.session), main.text())
    }

    /// Saves a subagent's transcript and its meta file.
    pub fn save_agent(&self, own: &Script, id: &str, agent_type: &str, call: Option<&str>) -> PathBuf {
        let stem = format!(".claude/projects/shop/{}/subagents/agent-{id}", own.session);
        self.write(&format!("{stem}.meta.json"), compose::meta(agent_type, call));
        self.write(&format!("{stem}.jsonl"), own.text())
    }

    /// Has `parent` run an agent in the background to a good end: one tool call, two responses.
    /// Returns the id of the call.
    pub fn delegate(&self, parent: &mut Script, agent_type: &str) -> String {
        let (call, id) = (parent.call_agent(agent_type, "Look into it"), format!("a{}", parent.fresh_id()));
        let mut own = parent.subagent(&id);
        parent.launched(&call, &id);
        own.prompt("Look into it");
        let read = own.call("Read", json!({"file_path": "todo.md"}));
        own.result(&read, "Notes.");
        own.now += 5000;
        own.say("Found it.");
        parent.now = own.now + 10;
        parent.notify(&call, &id, "completed");
        self.save_agent(&own, &id, agent_type, Some(&call));
        call
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root).env("HOME", &self.root).env("TZ", "UTC");
        if cfg!(windows) {
            command.env("USERPROFILE", &self.root).env("TEMP", std::env::temp_dir());
            command.envs(std::env::var_os("SystemRoot").map(|folder| ("SystemRoot", folder)));
        } else {
            command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        }
        command.env("AGENTCTL_NOW", clock::iso(self.now)).env("AGENTCTL_MANAGED_DIR", self.path("managed"));
        command
    }

    pub fn finish(&self, command: Command, stdin: impl Into<Vec<u8>>) -> Ran {
        let output = assert_cmd::Command::from_std(command).write_stdin(stdin).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            root: self.root.clone(),
        }
    }

    pub fn feed(&self, args: &[&str], stdin: impl Into<Vec<u8>>) -> Ran {
        let mut command = self.command(BINARY);
        command.args(args);
        self.finish(command, stdin)
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, "")
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).exits(0).stdout
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn hook(&self, transcript: &Path, event: &str) {
        let ran = self.feed(&["hook"], hook_event(transcript, event)).exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("", ""));
    }

    pub fn ledger(&self) -> Vec<Value> {
        json_lines(&fs::read_to_string(self.ledger_path()).unwrap_or_default())
    }

    #[track_caller]
    pub fn synced(&self) -> Vec<Value> {
        self.ok(&["sync"]);
        self.ledger()
    }
}

pub fn hook_event(transcript: &Path, event: &str) -> String {
    json!({"session_id": transcript.file_stem().unwrap().to_str(), "transcript_path": transcript, "hook_event_name": event}).to_string()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{self}");
        self
    }
}

/// Status, stdout and stderr in one text, for snapshots.
impl std::fmt::Display for Ran {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let stderr =
            if self.stderr.is_empty() { String::new() } else { format!("--- stderr\n{}", self.stderr) };
        let mut text = format!("{}{stderr}--- exit {}", self.stdout, self.status);
        if cfg!(windows) {
            // JSON doubles a path's backslashes.
            text = text.replace(r"\\", r"\");
        }
        out.write_str(&with_slashes(&text.replace(&*self.root.to_string_lossy(), "$HOME")))
    }
}

/// A text whose paths read the same on every system.
pub fn with_slashes(text: &str) -> String {
    if !cfg!(windows) {
        return text.into();
    }
    regex::Regex::new(r"\\([\w.-])").unwrap().replace_all(text, "/$1").into()
}
