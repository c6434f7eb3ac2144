//! Why something is not picked, in words.

use serde::Serialize;

use super::obstacles::Obstacle;
use crate::config::settings::Switch;
use crate::output::View;
use crate::sys::text::{counted, one_line};
use crate::sys::{clock, shell};

#[derive(Serialize)]
pub struct Explained {
    cause: &'static str,
    message: String,
    fix: String,
}

pub fn explain_all(obstacles: &[Obstacle], view: View<'_>) -> Vec<Explained> {
    obstacles.iter().map(|obstacle| explain(obstacle, view)).collect()
}

/// Empty where there are none.
pub fn text(obstacles: &[Obstacle], margin: usize, view: View<'_>) -> String {
    let mut out = String::new();
    for Explained { cause, message, fix } in explain_all(obstacles, view) {
        out += "\n";
        out += &view.field("  obstacle", margin, &format!("{cause}: {}", one_line(&message)));
        out += &view.field("  fix", margin, &one_line(&fix));
    }
    out
}

fn explain(obstacle: &Obstacle, view: View<'_>) -> Explained {
    let new = |cause, message: String, fix: &str| Explained { cause, message, fix: fix.into() };
    let place = |at: &Switch| format!("{}:{}", view.path(&at.path), at.line);
    match obstacle {
        Obstacle::NotLoaded(path, flaw) => new("not-loaded", view.flaw(path, flaw), &flaw.fix),
        Obstacle::NoTools(path, flaw) => new("no-tools", view.flaw(path, flaw), &flaw.fix),
        Obstacle::Disabled(id, switch) => new(
            "disabled",
            format!("it is switched off in {}", place(switch)),
            &format!(
                "change that setting; `{}` undoes one that agentctl made",
                view.places.command(&shell::with_name("enable", &id.name, ""))
            ),
        ),
        Obstacle::TypedOnly(at) => new(
            "disabled",
            format!("{}: `disable-model-invocation` hides it from the model", place(at)),
            "type it yourself, or remove that line",
        ),
        Obstacle::Shadowed(path) => new(
            "shadowed",
            format!("{} has the same name, and loads in its place", view.path(path)),
            "rename or remove one of them",
        ),
        Obstacle::Failing(server, times) => {
            let when = match times.iter().min() {
                Some(first) => {
                    format!("{} since {}", counted(times.len(), "session"), clock::local_date(*first))
                }
                None => "the newest session that tried it".into(),
            };
            let fix = format!(
                "`{}` shows its command and the error. If you no longer need it: `{}`",
                shell::with_name("claude mcp get", &server.name, ""),
                view.places.command(&shell::with_name("disable", &server.name, "--kind mcp"))
            );
            new("failing", format!("it failed to start in {when}"), &fix)
        }
        Obstacle::NeedsSignIn => {
            new("failing", "it is waiting for you to sign in".into(), "sign in with /mcp in Claude Code")
        }
        Obstacle::DescriptionDropped => new(
            "description-dropped",
            "the skill listing was over its budget, so the model saw only the name".into(),
            "switch other skills off, shorten their descriptions, or raise `skillListingBudgetFraction`",
        ),
        Obstacle::DescriptionVague(at, Some(flaw)) => new(
            "description-vague",
            format!("{}: {}, so its first line stands in for the description", place(at), flaw.message),
            &flaw.fix,
        ),
        Obstacle::DescriptionVague(at, None) => new(
            "description-vague",
            format!("{}: the description says too little to choose it by", place(at)),
            "say what it does, and when to use it",
        ),
        Obstacle::Overlaps { other, uses } => new(
            "overlaps",
            format!(
                "the {} `{}` has much the same description, and ran {}",
                other.kind.noun(),
                other.name,
                counted(*uses, "time")
            ),
            "say in each description when to choose it over the other, or keep only one",
        ),
        Obstacle::MisnamedCalls { spelled, meant, calls } => new(
            "misnamed-calls",
            format!("{} asked for `{spelled}`, and failed", counted(*calls, "call")),
            &format!("write `{meant}` wherever a prompt, skill or CLAUDE.md names it"),
        ),
    }
}
