//! The review's reasons and notes, in words.

use crate::config::PruneLimits;
use crate::inventory::unreadable::Unreadable;
use crate::model::traces::Place;
use crate::model::{Id, Kind};
use crate::output::{View, units};
use crate::problems;
use crate::prune::Item;
use crate::prune::notes::{Note, Shared};
use crate::prune::reason::Reason;
use crate::sys::clock::{self, Millis};
use crate::sys::text::{counted, cut, one_line, some_of};
use crate::tune::profile::Profile;
use crate::usage::uses::Sign;

const MOST_UNREADABLE: usize = 5;
const MOST_PROBLEMS: usize = 3;
const QUOTE_WIDTH: usize = 60;

pub fn reason(item: &Item<'_>, limits: PruneLimits, view: View<'_>) -> String {
    let evidence = &item.evidence;
    let last = units::ago(evidence.last_used, view.now);
    let last_use =
        if evidence.last_used.is_some() { format!("last used {last}") } else { "never used".into() };
    let is_agent = item.definition.agent().is_some();
    let noun = if is_agent { "call" } else { "use" };
    let calls = format!("{} in {}d", counted(evidence.recent.calls, noun), limits.hold_days);
    match &item.reason {
        Reason::DoesNotLoad(flaw) => {
            format!("{}; {}", view.flaw(item.definition.path(), flaw), flaw.fix)
        }
        Reason::SwitchedOff(switch) => format!("switched off in {}:{}", view.path(&switch.path), switch.line),
        Reason::MostCalled(profile) => calls + &what_to_tune(item, profile),
        Reason::InUse | Reason::UsedLately if evidence.recent.calls == 0 && !is_agent => {
            format!("{last_use}, by Claude Code's own count")
        }
        Reason::InUse | Reason::UsedLately if evidence.recent.calls == 0 => {
            format!("used {last}, outside any recorded call")
        }
        Reason::InUse | Reason::UsedLately => format!("{calls}; {last_use}"),
        Reason::Traced(ts, sign) => format!("no call, but {}", trace(*ts, sign, view)),
        Reason::Unlisted => {
            format!(
                "cannot tell, since sessions do not list it as expected; see `{}`",
                view.places.command("doctor")
            )
        }
        Reason::Kept(kept) => match &kept.until {
            Some(day) => format!("{}; until {day}", kept.reason),
            None => kept.reason.clone(),
        },
        Reason::Needed { callers } => who_needs_it(item, callers, view),
        Reason::UseCannotBeSeen(parts) => format!("it has {}, whose use cannot be seen", parts.join(", ")),
        Reason::PartStays(part) => format!("its {} {} is kept or needed", part.kind.noun(), part.name),
        Reason::TooFewSessions { .. } if evidence.is_failing => {
            "it does not start, so it is not available; `claude mcp list` says why".into()
        }
        Reason::TooFewSessions { days, sessions } => {
            let missing = match (*days, *sessions) {
                (days, 0) => counted(days, "more day"),
                (0, sessions) => counted(sessions, "more session"),
                (days, sessions) => {
                    format!("{} and {}", counted(days, "more day"), counted(sessions, "more session"))
                }
            };
            // A use leaves its own name behind, and that is no news.
            let used = match (&evidence.last_trace, evidence.last_used) {
                (Some((ts, sign)), used) if used.is_none_or(|used| *ts > used + clock::DAY) => {
                    format!("{}; ", trace(*ts, sign, view))
                }
                (_, Some(_)) => format!("{last_use}; "),
                (_, None) => String::new(),
            };
            match evidence.unread_until.filter(|until| Some(*until) > evidence.last_seen()) {
                Some(until) => format!(
                    "{used}transcripts before {} expired unread; needs {missing}",
                    clock::local_date(until)
                ),
                None => format!("{used}needs {missing}"),
            }
        }
        Reason::Unreadable(path) => format!("looks idle, but {} cannot be read", view.path(path)),
        Reason::Idle => {
            format!("{}; ~{} tokens", idleness(item, view), units::count(Some(evidence.context_tokens)))
        }
    }
}

/// Such as "a prompt named it 3d ago".
fn trace(ts: Millis, sign: &Sign, view: View<'_>) -> String {
    let sort_of = |place: &Place| match place {
        Place::Prompt => "a prompt".into(),
        Place::ToolInput => "a tool's input".into(),
        Place::AttachedFile => "an attached file".into(),
        Place::DamagedLine => "a damaged line".into(),
        Place::Record(Some(kind)) => format!("a record of the type `{kind}`"),
        Place::Record(None) => "a record".to_owned(),
    };
    let what = match sign {
        Sign::Name(place) => format!("{} named it", sort_of(place)),
        Sign::Path(place) => format!("{} had a path to it", sort_of(place)),
        Sign::SimilarName => "a call used a name close to it".into(),
        Sign::ListedInstead => "a session listed this one and used its name".into(),
    };
    format!("{what} {}", units::ago(Some(ts), view.now))
}

/// The evidence for `remove`.
pub fn idleness(item: &Item<'_>, view: View<'_>) -> String {
    let available = item.evidence.available_since_use;
    let listed = format!("listed {}d, {}", available.days, counted(available.sessions, "session"));
    match item.evidence.last_used {
        Some(last) => format!("last used {}; {listed} since", units::ago(Some(last), view.now)),
        None => format!("never used; {listed}"),
    }
}

fn what_to_tune(item: &Item<'_>, profile: &Profile) -> String {
    let recent = &item.evidence.recent;
    let mut out = String::new();
    if recent.own_failures() > 0 {
        out += &format!("; {} failed", recent.own_failures());
    }
    if recent.cost_usd().is_some() {
        out += &format!("; {}", units::cost_of(recent));
        if let Some((model, _)) = profile.models.first() {
            let mostly = if profile.models.len() > 1 { ", mostly" } else { "" };
            out += &format!("{mostly} on {}", model.trim_start_matches("claude-"));
        }
    }
    for problem in item.problems.iter().take(MOST_PROBLEMS) {
        out += &format!("; {}", problems::text::summary(problem));
    }
    if item.problems.is_empty() && !profile.tools_never_used.is_empty() {
        out += &format!("; unused tools: {}", some_of(&profile.tools_never_used, 5));
    }
    out
}

fn who_needs_it(item: &Item<'_>, callers: &[Id], view: View<'_>) -> String {
    let evidence = &item.evidence;
    let mut places: Vec<String> = evidence
        .mentions
        .iter()
        .map(|mention| format!("{}:{}", view.path(&mention.path), mention.line))
        .collect();
    for caller in callers {
        let field = match caller.kind {
            Kind::Plugin => "dependencies",
            Kind::Mcp => "command",
            _ => "frontmatter",
        };
        places.push(format!("the {field} of {}", caller.name));
    }
    let mut parts = Vec::new();
    if !places.is_empty() {
        parts.push(format!("named in {}", some_of(places, 2)));
    }
    if let Some(mention) = evidence.mentions.first().filter(|mention| !mention.text.is_empty()) {
        parts.push(format!("\"{}\"", excerpt(&mention.text, item.definition.name())));
    }
    if !evidence.links.is_empty() {
        parts.push(format!("linked from {}", some_of(evidence.links.iter().map(|link| view.path(link)), 2)));
    }
    parts.join("; ")
}

/// A line, or the part of it around a name.
fn excerpt(line: &str, name: &str) -> String {
    let line = one_line(line);
    let bare = name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase();
    let at = line.to_ascii_lowercase().find(&bare).unwrap_or(0);
    if line.len() <= QUOTE_WIDTH || at < QUOTE_WIDTH / 2 {
        return cut(&line, QUOTE_WIDTH);
    }
    cut(&format!("…{}", &line[line.floor_char_boundary(at - QUOTE_WIDTH / 3)..]), QUOTE_WIDTH)
}

pub fn note(note: &Note, view: View<'_>) -> String {
    match note {
        Note::TrackedByGit => "git tracks it".into(),
        Note::Managed => "your administrator manages it".into(),
        Note::MovesOnlyByName(shared) => {
            let cause = match shared {
                Shared::Project => "others may use it".into(),
                Shared::LinkedFolder => "its folder is a symlink".into(),
                Shared::Profile(claude) => {
                    format!("{} shares it and is not in `other_claude_dirs`", view.path(claude))
                }
            };
            format!("{cause}, so it moves only when named")
        }
        Note::MovesWith(path) => format!("{} has the same name and moves with it", view.path(path)),
        Note::Uncovers(path) => format!("removing it activates {}", view.path(path)),
        Note::UncoversBuiltIn => "removing it activates the built-in agent".into(),
        Note::CalledByIdle(names) => match Vec::from_iter(names)[..] {
            [only] => format!("{only} may call it, but is idle too"),
            _ => format!("{} may call it, but are idle too", counted(names.len(), "other item")),
        },
        Note::SimilarRuns(similar) => {
            let runs = counted(similar.iter().map(|other| other.runs).sum::<usize>(), "run");
            let agents = some_of(similar.iter().map(|other| &other.agent), 2);
            format!("{runs} of {agents} look like its job, so it may only need a better description")
        }
        Note::SwitchReaches(path) => format!("a switch would also reach {}, which stays", view.path(path)),
        Note::SettingsSharedWith(claude) => {
            format!("{} reads the same settings and is not in `other_claude_dirs`", view.path(claude))
        }
        Note::CallerStays(name) => {
            format!("it can be removed only with {name}, which is idle too and needs it")
        }
        Note::ShadowedBy(path) => format!("shadowed by {}", view.path(path)),
    }
}

/// A line for each of the first few files.
pub fn unreadable(files: &[Unreadable], view: View<'_>) -> Vec<String> {
    let mut lines: Vec<String> = files
        .iter()
        .take(MOST_UNREADABLE)
        .map(|file| format!("{}: {}", view.path(&file.path), file.cause))
        .collect();
    if files.len() > MOST_UNREADABLE {
        lines.push(format!("{} more, listed by `agentctl prune --json`", files.len() - MOST_UNREADABLE));
    }
    lines
}
