//! The runs that were cut off, each with what to paste.

use super::CutOff;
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
    for run in runs {
        out += "\n";
        out += &entry(run, view);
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
    let mut out = view.paint(BOLD, &cut(&one_line(&title), view.width)) + "\n";
    let mut work = counted(run.tool_calls, "tool call");
    if run.cost_usd.is_some() {
        work += &format!(" and {}", units::money(run.cost_usd));
    }
    let began = units::moment(run.ts, view.now);
    out += &view.paragraph(2, &format!("Began {began}. {} after {work}.", reason(run.cause)));
    let line = if run.is_session_open {
        let session = short_id(&run.session_id);
        out += &view.paragraph(2, &format!("Session {session} is still open. Paste this there:"));
        &run.prompt
    } else {
        &run.command
    };
    out + &format!("  {}\n", printable(line).replace('\n', "\u{fffd}"))
}

fn reason(cause: Cause) -> String {
    match cause {
        Cause::Http(429) => "It met a usage limit".into(),
        Cause::Timeout => "It stalled".into(),
        Cause::SessionEnded => "Claude Code exited".into(),
        other => format!("It met a server error ({other})"),
    }
}
