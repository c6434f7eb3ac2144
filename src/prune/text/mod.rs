//! The prune review: what to do and what it saves, then each verdict with its evidence.

pub mod applied;
pub mod lead;
pub mod lists;
pub mod reasons;

use unicode_width::UnicodeWidthStr;

use super::plan::{Fate, Plan};
use super::reason::{Reason, Verdict};
use super::{IdlePlugin, Item, outlook};
use crate::config::PruneLimits;
use crate::inventory::Scope;
use crate::model::Kind;
use crate::output::{BOLD, DIM, GREEN, RED, View, YELLOW, units};
use crate::summary;
use crate::sys::text::{one_line, some_of};
use crate::sys::{clock, shell, text};
use applied::WAS_BARE;

const WIDEST_NAME: usize = 24;
/// How many names are shown for a group that has no rows.
const NAMES_SHOWN: usize = 6;

/// Unless `is_whole`, it has rows only for the largest items that need a decision.
pub fn text(plan: &Plan<'_>, is_whole: bool, view: View<'_>) -> String {
    if plan.shown.is_empty() {
        return match plan.asked.kinds {
            None | Some([Kind::Agent]) => {
                format!(
                    "No agents are defined in {}, a project or a plugin.\n",
                    view.path(view.places.agents())
                )
            }
            Some([kind]) => format!("No {} is defined.\n", kind.noun()),
            Some(_) => "No agent, skill, command, MCP server or plugin is defined.\n".into(),
        };
    }
    let mut sections = vec![lead::text(plan, view)];
    let fate = |item: &Item<'_>| {
        (item.verdict() == Verdict::Remove && !plan.review.is_named).then(|| plan.fate(item))
    };
    let groups: Vec<&[&Item]> =
        plan.shown.chunk_by(|a, b| a.verdict() == b.verdict() && fate(a) == fate(b)).collect();
    let rows_of = |group: &[&Item<'_>]| {
        if is_whole { group.len() } else { most_rows(group[0].verdict()).min(group.len()) }
    };
    let with_rows = groups.iter().flat_map(|group| &group[..rows_of(group)]);
    let widths = with_rows.map(|item| label(item, plan).width());
    let margin = widths.filter(|width| *width <= WIDEST_NAME).max().unwrap_or(0) + 4;
    let mut folded = String::new();
    let mut is_cut = false;
    for group in groups {
        let verdict = group[0].verdict();
        let count = fate(group[0]).map_or(group.len(), |fate| plan.count(fate));
        let (word, advice) = match fate(group[0]) {
            Some(Fate::Optional) => (
                view.paint(YELLOW, "optional"),
                "idle too; --apply removes them only if you tick them".into(),
            ),
            Some(Fate::Left) => (view.paint(YELLOW, "idle"), why_left(group).into()),
            _ => (painted_verdict(verdict, view), advice(verdict, plan.review.limits)),
        };
        let heading = format!("{word} ({count}): {advice}\n");
        let (first, rest) = group.split_at(rows_of(group));
        is_cut |= !rest.is_empty();
        if verdict == Verdict::Broken {
            sections.push(heading + &broken(group, is_whole, margin, view));
        } else if first.is_empty() {
            folded += &(heading + &view.paragraph(2, &names(rest)));
        } else {
            let rows: String = first.iter().map(|item| row(item, plan, is_whole, margin, view)).collect();
            sections.push(heading + &rows + &the_rest(rest, plan, view));
        }
    }
    if !folded.is_empty() {
        sections.push(folded);
    }
    let idle_plugins = if plan.asked.kinds.is_none() { &plan.review.idle_plugins[..] } else { &[] };
    if is_whole {
        sections.extend(idle_plugins.iter().map(|plugin| idle_plugin(plugin, view)));
    } else if !idle_plugins.is_empty() {
        let ids = some_of(idle_plugins.iter().map(|plugin| &plugin.id), NAMES_SHOWN);
        sections.push(
            view.paragraph(0, &format!("Nothing of {ids} is used; see `agentctl prune --kind plugin`.")),
        );
    }
    if !plan.review.unreadable.is_empty() {
        let mut out =
            String::from("Some evidence cannot be read. What depends on it moves only when named:\n");
        for line in reasons::unreadable(&plan.review.unreadable, view) {
            out += &text::wrap(&line, "  ", "    ", view.width);
        }
        sections.push(out);
    }
    let mut hints = Vec::new();
    if is_cut {
        hints.push("Add --all for every row, with its evidence.");
    }
    if !is_whole && plan.asked.kinds.is_none() {
        hints.push("Add --kind all for skills, commands, MCP servers and plugins.");
    }
    if !hints.is_empty() {
        sections.push(view.paint(DIM, &hints.join("\n")) + "\n");
    }
    sections.join("\n")
}

/// Why this `--apply` does not take some items that are unused too.
fn why_left(items: &[&Item<'_>]) -> &'static str {
    let are_all = |scope: Scope| items.iter().all(|item| item.definition.source.scope == scope);
    if are_all(Scope::Plugin) {
        "unused too, but part of a plugin"
    } else if are_all(Scope::Project) {
        "unused too, but in a project, where others may use them"
    } else if items.iter().all(|item| matches!(item.definition.source.scope, Scope::Plugin | Scope::Project))
    {
        "unused too, but part of a plugin or a project"
    } else {
        "unused too, but each stays for the reason given"
    }
}

fn most_rows(verdict: Verdict) -> usize {
    match verdict {
        Verdict::Remove => 10,
        Verdict::Refine => 5,
        Verdict::TooEarly => 3,
        _ => 0,
    }
}

fn advice(verdict: Verdict, limits: PruneLimits) -> String {
    match verdict {
        Verdict::Broken => "Claude Code skips these files; fix or archive them".into(),
        Verdict::Remove => "listed long enough, and nothing uses or names them".into(),
        Verdict::Refine => "the most called; `agentctl show NAME` says how each does".into(),
        Verdict::Hold => {
            format!("used or named in the last {}d, so they stay", limits.hold_days)
        }
        Verdict::TooEarly => "not listed long enough to judge".into(),
        Verdict::Needed => "not called, but something names them".into(),
        Verdict::Kept => "you chose to keep them".into(),
        Verdict::Disabled => "switched off in settings, so they cost no context".into(),
        Verdict::Active => format!("used in the last {}d", limits.active_days),
    }
}

pub fn painted_verdict(verdict: Verdict, view: View<'_>) -> String {
    let style = match verdict {
        Verdict::Broken | Verdict::Remove => RED,
        Verdict::Refine | Verdict::Hold => YELLOW,
        Verdict::Active => GREEN,
        _ => BOLD,
    };
    view.paint(style, verdict.into_str())
}

/// With its size and its day, where those matter.
pub fn reason(item: &Item<'_>, plan: &Plan<'_>, view: View<'_>) -> String {
    let limits = plan.review.limits;
    match item.reason {
        Reason::Idle => format!("{}; {}", reasons::idleness(item, view), size(item, plan)),
        Reason::TooFewSessions { .. } if !item.evidence.is_failing => {
            format!("{}; {}", reasons::reason(item, limits, view), size_and_day(item, plan, view))
        }
        Reason::Unreadable(_) => format!("{}; {}", reasons::reason(item, limits, view), size(item, plan)),
        // Its calls are counted over all projects.
        Reason::InUse | Reason::UsedLately if plan.asked.project.is_some() => {
            format!("last used {}", units::ago(item.evidence.last_used, view.now))
        }
        _ => reasons::reason(item, limits, view),
    }
}

fn size(item: &Item<'_>, plan: &Plan<'_>) -> String {
    format!("~{} tokens", units::count(Some(plan.saving(item))))
}

fn size_and_day(item: &Item<'_>, plan: &Plan<'_>, view: View<'_>) -> String {
    let day = outlook::ready_at(item, plan.review.limits, view.now).unwrap_or(view.now);
    format!("{}; can be judged from {}", size(item, plan), clock::local_date(day))
}

fn beside_name(name: &str, text: &str, margin: usize, view: View<'_>) -> String {
    let name = format!("  {}", one_line(name));
    let indent = " ".repeat(margin);
    if name.width() + 2 <= margin {
        text::wrap(text, &format!("{name}{}", &indent[name.width()..]), &indent, view.width)
    } else {
        format!("{name}\n{}", view.paragraph(margin, text))
    }
}

/// Where kinds are mixed, an agent goes unmarked, and a plugin's name says what it is.
pub fn label(item: &Item<'_>, plan: &Plan<'_>) -> String {
    let definition = item.definition;
    let is_mixed = plan.asked.kinds.is_some_and(|kinds| kinds != [definition.kind()]);
    if is_mixed && !matches!(definition.kind(), Kind::Agent | Kind::Plugin) {
        return format!("{} ({})", definition.name(), definition.kind().into_str());
    }
    definition.name().into()
}

fn row(item: &Item<'_>, plan: &Plan<'_>, is_whole: bool, margin: usize, view: View<'_>) -> String {
    let definition = item.definition;
    let is_waiting = matches!(item.reason, Reason::TooFewSessions { .. }) && !item.evidence.is_failing;
    let text = match (is_waiting, is_whole) {
        (true, false) => size_and_day(item, plan, view),
        (true, true) => reasons::reason(item, plan.review.limits, view),
        (false, _) => reason(item, plan, view),
    };
    let mut out = beside_name(&label(item, plan), &text, margin, view);
    if is_whole && is_waiting {
        out += &view.paragraph(margin, &size_and_day(item, plan, view));
    }
    let mut notes = Vec::new();
    notes.extend(summary::text::scope_note(definition, view).filter(|scope| scope != "plugin"));
    if plan.has_duplicate(item) {
        notes.push(view.path(definition.path()));
    }
    let is_switched = plan.asked.kinds.is_some() && !plan.review.is_named && !item.is_archived_by_default();
    for note in plan.notes(item).filter(|note| !is_switched || !note.is_about_moving()) {
        notes.push(reasons::note(note, view));
    }
    if item.verdict() == Verdict::Remove && definition.skill().is_some() {
        if definition.source.scope == Scope::Plugin {
            notes.push("removed only with its plugin".into());
        } else if item.evidence.was_bare {
            notes.push(WAS_BARE.into());
        }
    }
    if !notes.is_empty() {
        out += &view.paint(DIM, view.paragraph(margin, &notes.join("; ")).trim_end());
        out += "\n";
    }
    out
}

fn names(items: &[&Item<'_>]) -> String {
    some_of(items.iter().map(|item| item.definition.name()), NAMES_SHOWN)
}

fn the_rest(items: &[&Item<'_>], plan: &Plan<'_>, view: View<'_>) -> String {
    if items.is_empty() {
        return String::new();
    }
    let tokens = units::count(Some(items.iter().map(|item| plan.saving(item)).sum()));
    view.paragraph(2, &format!("and {} more, ~{tokens} tokens together", items.len()))
}

/// A fix that several files need is given once, after them.
fn broken(items: &[&Item<'_>], is_whole: bool, margin: usize, view: View<'_>) -> String {
    let mut by_fix: Vec<(&str, Vec<_>)> = Vec::new();
    for item in items {
        let Reason::DoesNotLoad(flaw) = &item.reason else { continue };
        match by_fix.iter_mut().find(|(fix, _)| **fix == *flaw.fix) {
            Some((_, alike)) => alike.push((item.definition, flaw)),
            None => by_fix.push((&flaw.fix, vec![(item.definition, flaw)])),
        }
    }
    by_fix.sort_by_key(|(_, alike)| std::cmp::Reverse(alike.len()));
    let mut out = String::new();
    for (fix, alike) in by_fix {
        if !is_whole {
            let names = some_of(alike.iter().map(|(definition, _)| definition.name()), NAMES_SHOWN);
            out += &view.paragraph(2, &names);
            let (definition, flaw) = alike[0];
            let cause = match alike.len() {
                1 => view.flaw(definition.path(), flaw),
                _ => "`agentctl lint` has the lines".into(),
            };
            out += &view.paragraph(4, &format!("{fix} ({cause})"));
            continue;
        }
        for (definition, flaw) in &alike {
            let mut text = view.flaw(definition.path(), flaw);
            if alike.len() == 1 {
                text += &format!("; {fix}");
            }
            out += &beside_name(definition.name(), &text, margin, view);
        }
        if alike.len() > 1 {
            out += &view.paragraph(4, &format!("For these {}: {fix}", alike.len()));
        }
    }
    out
}

pub fn disable_command(plugin: &IdlePlugin) -> String {
    shell::with_name("claude plugin disable", &plugin.id, "")
}

fn idle_plugin(plugin: &IdlePlugin, view: View<'_>) -> String {
    let rest = match &plugin.other_parts[..] {
        [] => "It brings nothing else.".into(),
        parts => format!("It also brings {}, which would go too.", text::listed_with_and(parts)),
    };
    let news = view.paragraph(0, &format!("Every agent of the plugin {} is idle. {rest}", plugin.id));
    format!("{news}  {}\n", one_line(&disable_command(plugin)))
}
