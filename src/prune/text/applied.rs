//! What `prune --apply` shows of a candidate, and what it says afterwards.

use super::lead::saving;
use super::{reason, reasons};
use crate::config::keep::Kept;
use crate::model::Kind;
use crate::output::View;
use crate::prune::notes::Note;
use crate::prune::plan::{Action, Asked, Candidate, Effect, Fate, Plan};
use crate::prune::reason::{Reason, Verdict};
use crate::prune::{Item, Review, outlook};
use crate::sys::text::{counted, description_line, some_of, wrap};
use crate::sys::{clock, shell};

pub const WAS_BARE: &str = "the model saw it without its description";

pub fn title(plan: &Plan<'_>) -> &'static str {
    let archived = plan.candidates.iter().filter(|candidate| candidate.action == Action::Archive).count();
    match archived {
        0 => "Switch these off?",
        _ if archived == plan.candidates.len() => "Archive these?",
        _ => "Archive or switch off these?",
    }
}

/// The evidence on one candidate, for the checklist.
pub fn details(candidate: &Candidate<'_>, plan: &Plan<'_>, view: View<'_>) -> String {
    let view = View { width: view.width - 1, ..view };
    let item = candidate.items[0];
    let definition = item.definition;
    let action = if candidate.action == Action::Archive { "archive" } else { "switch off" };
    let heading = format!("{action} {}: {}", described(candidate, view), reason(item, plan, view));
    let mut out = wrap(&heading, "  ", "    ", view.width);
    for file in &candidate.items {
        out += &match &file.definition.source.plugin {
            Some(plugin) if definition.kind() != Kind::Plugin => {
                view.paragraph(2, &format!("part of the plugin {plugin}"))
            }
            Some(_) => String::new(),
            None => format!("  {}\n", view.path(file.definition.path())),
        };
    }
    if let Some(description) = definition.description() {
        out += &view.paragraph(2, &format!("\"{}\"", description_line(description, 150)));
    }
    if let Some(parts) = plan.parts.get(definition.name()).filter(|_| definition.kind() == Kind::Plugin) {
        out += &view.paragraph(2, &format!("it brings {}", some_of(parts, 8)));
    }
    if item.evidence.was_bare {
        out += &view.paragraph(2, WAS_BARE);
    }
    let applies = |note: &&Note| candidate.action == Action::Archive || !note.is_about_moving();
    for note in item.notes.iter().filter(applies) {
        out += &view.paragraph(2, &reasons::note(note, view));
    }
    out
}

/// "the skill notes in ~/blog"
fn described(candidate: &Candidate<'_>, view: View<'_>) -> String {
    let id = candidate.id();
    match &candidate.action {
        Action::Archive => id.name.clone(),
        Action::SwitchOff(roots) if roots.is_empty() => format!("the {} {}", id.kind.noun(), id.name),
        Action::SwitchOff(roots) => {
            let projects = some_of(roots.iter().map(|root| view.path(root)), 3);
            format!("the {} {} in {projects}", id.kind.noun(), id.name)
        }
    }
}

/// What `--apply` skipped.
pub fn left_out(plan: &Plan<'_>, was_unasked: bool, view: View<'_>) -> String {
    let mut out = String::new();
    if plan.asked.is_plain() && plan.count(Fate::Left) > 0 {
        let agents = counted(plan.count(Fate::Left), "idle agent");
        let review = view.places.command("prune");
        out +=
            &format!("Left out: {agents} in projects, plugins or shared folders; `{review}` lists them.\n");
    }
    if was_unasked && plan.count(Fate::Optional) > 0 {
        let items = counted(plan.count(Fate::Optional), "idle item");
        out += &format!("Left out: {items} to be removed by name, or from the checklist without --yes.\n");
    }
    out
}

/// A line for each item that was removed or kept.
pub fn lines(done: &[&Candidate<'_>], keeps: &[Kept], view: View<'_>) -> String {
    let mut out: String =
        keeps.iter().map(|kept| view.paragraph(0, &format!("kept {}", kept.name))).collect();
    for candidate in done {
        let item = candidate.items[0];
        let verb = if candidate.action == Action::Archive { "archived" } else { "switched off" };
        let mut line = format!("{verb} {}", described(candidate, view));
        if item.verdict() != Verdict::Remove {
            line += &format!("; its verdict was {}", item.verdict().into_str());
        }
        if candidate.action == Action::Archive {
            for note in item.notes.iter().filter(|note| !matches!(note, Note::MovesOnlyByName(_))) {
                line += &format!("; {}", reasons::note(note, view));
            }
        }
        out += &view.paragraph(0, &line);
    }
    out
}

pub fn total(done: &[&Candidate<'_>], keeps: &[Kept], asked: Asked<'_>, view: View<'_>) -> String {
    let effect = Effect::of_removing(done);
    let may_switch = !asked.is_plain();
    let mut out = String::new();
    if effect.archived > 0 {
        out += &format!(
            "Archived {}. `agentctl restore NAME` puts one back.\n",
            counted(effect.archived, "agent")
        );
    }
    if effect.switched > 0 {
        out += &format!(
            "Switched off {}. `agentctl enable NAME` puts one back.\n",
            counted(effect.switched, "item")
        );
    }
    if done.is_empty() && keeps.is_empty() {
        return if may_switch { "Nothing was changed.\n" } else { "Archived 0 agents.\n" }.into();
    }
    if let Some(saving) = saving(&effect, asked) {
        out += &view.paragraph(0, &format!("That saves {saving}."));
    }
    out + &view.how_to_undo()
}

/// For restored items: when the review would remove them again.
pub fn outlook(review: &Review<'_>, view: View<'_>) -> String {
    let limits = review.limits;
    let mut by_day: std::collections::BTreeMap<Option<String>, Vec<&Item>> = Default::default();
    let mut out = String::new();
    for item in &review.items {
        if let Reason::SwitchedOff(_) = item.reason {
            let reason = reasons::reason(item, limits, view);
            out += &view.paragraph(0, &format!("{} is still {reason}.", item.definition.name()));
        } else if let Some(time) = outlook::ready_at(item, limits, view.now) {
            by_day.entry((time > view.now).then(|| clock::local_date(time))).or_default().push(item);
        }
    }
    for (day, items) in by_day.iter().take(3) {
        let names = some_of(items.iter().map(|item| item.definition.name()), 3);
        out += &view.paragraph(
            0,
            &match day {
                None => format!("The next review would remove {names} again."),
                Some(day) => format!("If left unused, {names} would be up for removal from about {day}."),
            },
        );
    }
    let all: Vec<&&Item> = by_day.values().flatten().collect();
    match all[..] {
        [] => out,
        [only] => {
            let definition = only.definition;
            let kind = if definition.kind() == Kind::Agent {
                String::new()
            } else {
                format!("--kind {} ", definition.kind().into_str())
            };
            let words = shell::with_name("keep", definition.name(), &format!("{kind}--reason TEXT"));
            out + &wrap(&format!("To prevent that: {}", view.places.command(&words)), "", "  ", view.width)
        }
        _ => out + "To prevent that: agentctl keep NAME --reason TEXT\n",
    }
}
