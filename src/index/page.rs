//! `INDEX.md`, and `.index.json`, which is an [`AgentIndex`] serialized.

use std::path::Path;

use serde::Serialize;

use crate::change::index::{MARK, TITLE};
use crate::inventory::agent_file::Reading;
use crate::inventory::folder::FolderEntry;
use crate::inventory::lint::{Level, LintProblem};
use crate::output::markdown;
use crate::output::table::Column;
use crate::sys::text::{counted, description_line, some_of};

#[derive(Default, Serialize)]
pub struct AgentIndex<'a> {
    agents: Vec<IndexedAgent<'a>>,
    warnings: Vec<IndexWarning<'a>>,
}

#[derive(Serialize)]
struct IndexedAgent<'a> {
    name: &'a str,
    /// Relative to the folder.
    file: String,
    description: &'a str,
    model: Option<&'a str>,
    tools: Option<&'a [String]>,
    #[serde(skip)]
    tools_text: String,
}

#[derive(Serialize)]
struct IndexWarning<'a> {
    file: String,
    line: usize,
    message: &'a str,
}

impl<'a> AgentIndex<'a> {
    pub fn new(folder: &Path, entries: &'a [FolderEntry], problems: &'a [LintProblem]) -> Self {
        let relative = |path: &Path| {
            path.strip_prefix(folder)
                .unwrap_or(path)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/")
        };
        let mut index = Self::default();
        for entry in entries {
            let Reading::Loads(agent) = &entry.reading else { continue };
            index.agents.push(IndexedAgent {
                name: &agent.name,
                file: relative(&entry.path),
                description: &agent.description,
                model: agent.model.as_deref(),
                tools: agent.tools.as_deref(),
                tools_text: agent
                    .tools
                    .as_ref()
                    .filter(|tools| !tools.is_empty())
                    .map_or_else(|| agent.tools_text(), |tools| some_of(tools, 8)),
            });
        }
        index.agents.sort_by_cached_key(|agent| (agent.name.to_lowercase(), agent.file.clone()));
        for LintProblem { path, line, message, .. } in
            problems.iter().filter(|problem| problem.severity > Level::Note)
        {
            index.warnings.push(IndexWarning { file: relative(path), line: *line, message });
        }
        index
    }

    pub fn counts(&self) -> String {
        format!("{}, {}", counted(self.agents.len(), "agent"), counted(self.warnings.len(), "warning"))
    }

    pub fn markdown(&self, date: &str) -> String {
        let row = |agent: &IndexedAgent<'_>| {
            let model = agent.model.unwrap_or("inherit").into();
            vec![agent.name.into(), model, description_line(agent.description, 140), agent.tools_text.clone()]
        };
        let columns = ["Name", "Model", "Description", "Tools"].map(Column::Left);
        let mut out = format!("<!-- {MARK} by `agentctl index`. Edits here are overwritten. -->\n");
        out += &format!("{TITLE}{} · {date})\n\n", counted(self.agents.len(), "agent"));
        out += &markdown::table(&columns, self.agents.iter().map(row));
        if !self.warnings.is_empty() {
            out += "\n## Validation warnings\n\n";
        }
        for IndexWarning { file, message, .. } in &self.warnings {
            out += &format!("- {}\n", markdown::escape(&format!("{file}: {}", message.replace('`', "'"))));
        }
        out
    }
}
