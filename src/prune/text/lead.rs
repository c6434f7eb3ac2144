//! The first lines of the review: what to run, and what that saves.

use crate::inventory::Scope;
use crate::model::Kind;
use crate::output::{BOLD, View, units};
use crate::prune::plan::{Asked, Candidate, Effect, Plan};
use crate::sys::text::counted;

/// What `--apply` does and saves, and the other commands worth running.
pub fn text(plan: &Plan<'_>, view: View<'_>) -> String {
    let asked = plan.asked;
    let is_plain = asked.is_plain();
    if plan.review.is_named {
        let text = if !is_plain {
            "Add --apply to remove what you named, whatever its verdict."
        } else if plan.shown.iter().all(|item| item.can_be_archived()) {
            "Add --apply to archive what you named, whatever its verdict."
        } else {
            "Managed and plugin agents cannot be archived. `agentctl disable NAME` switches one off."
        };
        return view.paragraph(0, text);
    }
    let ready = plan.taken_by_yes();
    let left_out = plan.left_out();
    let mut out = if !ready.is_empty() {
        let undo = if is_plain { "`agentctl restore NAME` puts one back." } else { "" };
        let news = format!("`{}` {}. {undo}", command(asked, view), actions(&ready, asked));
        view.paint(BOLD, view.paragraph(0, &news).trim_end()) + "\n"
    } else if !plan.candidates.is_empty() {
        let count = counted(plan.candidates.len(), "item");
        view.paragraph(
            0,
            &format!(
                "Nothing goes unasked. `{}` lets you tick {count} that may be unused.",
                command(asked, view)
            ),
        )
    } else if !is_plain {
        "Nothing is ready to remove.\n".into()
    } else if left_out.iter().any(|item| item.can_be_archived()) {
        view.paragraph(0, "The idle agents move only when named: `agentctl prune NAME --apply`.")
    } else {
        "Nothing to archive.\n".into()
    };
    let mut more = Vec::new();
    if !is_plain && !ready.is_empty() {
        more.push("`agentctl restore --last` undoes it.".to_owned());
    }

    let switchable: Vec<_> =
        left_out.iter().filter(|item| item.definition.source.scope != Scope::Managed).collect();
    if is_plain && !switchable.is_empty() {
        more.push(format!(
            "With `--kind all` it also switches off {} in plugins, projects or shared folders.",
            counted(switchable.len(), "idle agent")
        ));
    }
    if plan.is_over_budget && plan.shown.iter().any(|item| item.definition.kind().namespace() == Kind::Skill)
    {
        more.push("Skills are over their budget: one that goes makes room for another's description, and saves nothing.".into());
    }
    if !more.is_empty() {
        out += &view.paragraph(0, &more.join(" "));
    }
    out
}

fn command(asked: Asked<'_>, view: View<'_>) -> String {
    let mut command = String::from("prune");
    match asked.kinds {
        Some([only]) => command += &format!(" --kind {}", only.into_str()),
        Some(_) => command += " --kind all",
        None => {}
    }
    if let Some(root) = asked.project {
        command += &format!(" --project {}", view.places.for_shell(root));
    }
    view.places.command(&(command + " --apply"))
}

/// "archives 3 agents and switches off 2 skills, 1 plugin, saving …"
pub fn actions(candidates: &[&Candidate<'_>], asked: Asked<'_>) -> String {
    let effect = Effect::of_removing(candidates);
    let mut switched = Vec::new();
    for kind in Kind::ALL {
        let mut count = candidates.iter().filter(|candidate| candidate.id().kind == kind).count();
        if kind == Kind::Agent {
            count -= effect.archived;
        }
        if count > 0 {
            switched.push(counted(count, kind.noun()));
        }
    }
    let archives = format!("archives {}", counted(effect.archived, "agent"));
    let done = match (effect.archived, effect.switched) {
        (_, 0) => archives,
        (0, _) => format!("switches off {}", switched.join(", ")),
        _ => format!("{archives} and switches off {}", switched.join(", ")),
    };
    match saving(&effect, asked) {
        Some(saved) => format!("{done}, saving {saved}"),
        None => done,
    }
}

/// `None` where nothing is saved.
pub fn saving(effect: &Effect, asked: Asked<'_>) -> Option<String> {
    let estimate = |tokens| format!("an estimated {} tokens of context", units::count(Some(tokens)));
    Some(match (effect.tokens_everywhere, effect.tokens_in_projects) {
        (0, 0) => return None,
        (0, local) if asked.project.is_some() => format!("{} in every session there", estimate(local)),
        (0, local) => format!("{} in their projects' sessions", estimate(local)),
        (all, 0) => format!("{} in every session", estimate(all)),
        (all, local) => format!(
            "{} in every session, and {} more in some projects",
            estimate(all),
            units::count(Some(local))
        ),
    })
}
