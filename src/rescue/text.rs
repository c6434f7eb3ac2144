//! The runs that were cut off, each with what to paste.

use super::{CutOff, command};
use crate::model::Cause;
use crate::output::{BOLD, View, units};
use crate::sys::clock::Window;
use crate::sys::text::{counted, cut, one_line, printable, short_id};

pub fn list(runs: &[CutOff], window: &Window, view: View<'_>) -> String {
    if runs.is_empty() {
        return view.paragraph(0, &format!("There is no run to rescue ({}).", window.phrase()));
    }
    let mut out =
        view.paragraph(0, &format!("{} to rescue ({}).", counted(runs.len(), "run"), window.phrase()));
    let mut sessions: Vec<Vec<&CutOff>> = Vec::new();
    for run in runs {
        match sessions.iter_mut().find(|others| others[0].session_id == run.session_id) {
            Some(others) => others.push(run),
            None => sessions.push(vec![run]),
        }
    }
    for runs in sessions {
        out += "\n";
        out.extend(runs.iter().map(|run| entry(run, view)));
        out += &what_to_paste(&runs, view);
    }
    out
}

/// What `report` says of its session's runs, if there are any.
pub fn pointer(runs: &[CutOff], view: View<'_>) -> Option<String> {
    let count = counted(runs.len(), "run");
    let line = format!("\n{count} that got cut off can be continued: {}", view.places.command("rescue"));
    (!runs.is_empty()).then_some(line)
}

fn entry(run: &CutOff, view: View<'_>) -> String {
    let mut title = run.workflow.as_ref().map_or(run.agent.clone(), |id| format!("Workflow {id}"));
    if !run.description.is_empty() {
        title += &format!(": {}", run.description);
    }
    let out = view.paint(BOLD, &cut(&one_line(&title), view.width)) + "\n";
    let mut work = counted(run.tool_calls, "tool call");
    if run.cost_usd.is_some() {
        work += &format!(" and {}", units::money(run.cost_usd));
    }
    let began = units::moment(run.ts, view.now);
    out + &view.paragraph(2, &format!("Began {began}. {} after {work}.", reason(run)))
}

/// One command for all of a session's runs, since a session can be resumed only once at a time.
fn what_to_paste(runs: &[&CutOff], view: View<'_>) -> String {
    let (workflows, agents): (Vec<&CutOff>, Vec<&CutOff>) =
        runs.iter().partition(|run| run.workflow.is_some());
    let ids: Vec<&str> = agents.iter().map(|run| run.agent_id.as_str()).collect();
    let mut prompts = Vec::from_iter((!ids.is_empty()).then(|| command::agents_prompt(&ids)));
    prompts.extend(workflows.iter().map(|run| run.prompt.clone()));
    let prompt = prompts.join(" ");

    let them = if runs.len() == 1 { "it" } else { "them" };
    let when = match runs.iter().filter_map(|run| run.limit?.resets_at).max() {
        Some(reset) if reset > view.now => {
            format!("The limit resets at {}. After that, continue {them}", units::moment(reset, view.now))
        }
        Some(_) => format!("The limit has reset. Continue {them}"),
        None => format!("Continue {them}"),
    };
    let (how, lines) = if runs[0].is_session_open {
        (
            format!("by pasting this into session {}, which is still open", short_id(&runs[0].session_id)),
            vec![prompt],
        )
    } else {
        ("with".into(), runs[0].resume.lines_to_paste(&prompt, view.places))
    };
    let mut out = view.paragraph(0, &format!("{when} {how}:"));
    for line in lines {
        out += &format!("  {}\n", printable(&line).replace('\n', "\u{fffd}"));
    }
    out
}

fn reason(run: &CutOff) -> String {
    if let Some(limit) = run.limit {
        return format!("It met the {}", limit.kind.noun());
    }
    match run.cause {
        Cause::Http(429) => "It met a rate limit".into(),
        Cause::Http(401 | 403) => "Its login was refused".into(),
        Cause::Http(status) => format!("It met an API error (HTTP {status})"),
        Cause::Connection => "It lost its connection".into(),
        Cause::Timeout => "It stalled".into(),
        Cause::SessionEnded => "Claude Code exited".into(),
        _ => "An error ended it".into(),
    }
}
