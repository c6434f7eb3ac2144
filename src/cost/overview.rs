//! The first screen of `cost`, and the words for each part of the bill.

use super::gather::Account;
use super::spend::Spend;
use super::totals::{Amount, MAIN, Totals, UNCLAIMED, Unit};
use super::{limit_text, movement, remarks};
use crate::history::parts::{Part, RebuildCause};
use crate::model::next_step::NextStep;
use crate::output::parts::{about_part, about_rebuild, advice_for_rebuild, shares};
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, View, units};
use crate::sys::clock::Window;
use crate::sys::text::{counted, last_part, short_id, some_of};
use crate::tune;

const AGENTS_SHOWN: usize = 2;
const SESSIONS_SHOWN: usize = 3;
/// A smaller part of the bill is left to `--by part`.
const SMALLEST_SHARE: f64 = 0.005;
/// Rebuilds that are a smaller share of the bill are not worth a change of habit.
const WORTH_ADVICE: f64 = 0.02;

/// The total, the subagents' share, and why it moved since the window before.
pub fn headline(account: &Account<'_>, window: &Window, view: View<'_>) -> String {
    let (spend, unit) = (&account.spend, account.spend.totals.unit());
    let title = match (unit, spend.totals.total_usd()) {
        (Unit::Dollars, None) => format!("No cost was recorded ({})", window.phrase()),
        _ => format!("Sessions {} {} ({})", unit.verb(), unit.words(spend.totals.amount()), window.phrase()),
    };
    let mut news = Vec::from_iter((!is_empty(spend)).then(|| remarks::subagents_part(&spend.totals)));
    news.extend(account.previous.as_ref().and_then(|previous| movement::sentences(spend, previous)));
    view.paint(BOLD, &title)
        + "\n"
        + &if news.is_empty() { String::new() } else { view.paragraph(0, &news.join(" ")) }
}

fn is_empty(spend: &Spend<'_>) -> bool {
    spend.session_count() == 0 && spend.totals.is_complete()
}

/// `tip` is the largest saving that `tune` has.
pub fn text(account: &Account<'_>, window: &Window, tip: Option<&NextStep>, view: View<'_>) -> String {
    let spend = &account.spend;
    let unit = spend.totals.unit();
    let mut out = headline(account, window, view);
    if let Some(how_often) = limit_text::how_often(&spend.limits_hit) {
        out += &view.paragraph(0, &format!("{how_often}: `--by limit` shows what used it up."));
    }
    if is_empty(spend) && !window.is_all() {
        return out + "No session ran then. `agentctl cost all` covers all of history.\n";
    }
    if unit.size(spend.totals.amount()) > 0.0 {
        out += &format!("\n{}", payers(spend, view));
        if unit == Unit::Dollars {
            out += &format!("\n{}", parts(spend, SMALLEST_SHARE, view));
        }
        out += &format!("\n{}", sessions(spend, SESSIONS_SHOWN, view));
    }
    let mut notes = Vec::from_iter(remarks::gaps(&spend.totals, str::to_owned));
    if let Some(tip) = tip {
        let basis = tune::default_window();
        let basis = if basis.label == window.label {
            String::new()
        } else {
            format!("From the {}: ", basis.phrase())
        };
        notes.push(format!("{basis}{} See `{}`.", tip.message, tip.command));
    }
    if !notes.is_empty() {
        out += "\n";
        out.extend(notes.iter().map(|note| view.paragraph(0, note)));
    }
    if is_empty(spend) {
        return out;
    }
    out + &view.paint(DIM, "More: --by agent, part, session, day, skill, model, project or limit") + "\n"
}

/// A sum, and its share of what is known of the total.
fn sum_and_share(usd: f64, totals: &Totals) -> [String; 2] {
    [units::money(Some(usd)), units::share(usd, totals.parts.total())]
}

fn payers(spend: &Spend<'_>, view: View<'_>) -> String {
    let (totals, unit) = (&spend.totals, spend.totals.unit());
    let mut payers: Vec<(String, Amount)> = vec![(MAIN.into(), totals.main)];
    let mut agents = spend.agents();
    agents.retain(|(_, agent)| unit.size((&agent.tally).into()) > 0.0);
    let shown = if agents.len() > AGENTS_SHOWN + 1 { AGENTS_SHOWN } else { agents.len() };
    payers.extend(agents[..shown].iter().map(|(name, agent)| (name.to_string(), (&agent.tally).into())));
    let mut others = Amount::default();
    for (_, agent) in &agents[shown..] {
        others.add((&agent.tally).into());
    }
    payers.push((format!("({})", counted(agents.len() - shown, "other agent")), others));
    payers.push((UNCLAIMED.into(), totals.unclaimed));

    let mut rows = Vec::new();
    for (name, amount) in payers.into_iter().filter(|(_, amount)| !amount.is_nothing()) {
        // Shares would mislead where the cost of most runs is not known.
        let is_share_known = !totals.are_most_runs_unknown(unit);
        let share = if is_share_known { unit.share(amount, totals.amount()) } else { units::UNKNOWN.into() };
        rows.push(vec![name, unit.cell(amount), share]);
    }
    table(view, 2, &[Column::Name("who"), Column::Right(unit.title()), Column::Right("share")], rows)
}

/// What a part is, with what stands out in it for this user.
fn about(part: Part, spend: &Spend<'_>) -> String {
    let whole = spend.totals.parts[part];
    let largest = match part {
        Part::ToolResults => spend.tools().first().map(|(tool, usd)| (format!("from {tool}"), *usd)),
        Part::CacheRebuilds => {
            let causes = spend.rebuild_causes();
            let known = causes.first().filter(|(cause, _)| *cause != RebuildCause::Unknown);
            known.map(|(cause, rebuilds)| (about_rebuild(*cause).into(), rebuilds.usd))
        }
        _ => None,
    };
    match largest {
        Some((words, usd)) => format!("{}, {} of it {words}", about_part(part), units::share(usd, whole)),
        None => about_part(part).into(),
    }
}

fn parts(spend: &Spend<'_>, smallest_share: f64, view: View<'_>) -> String {
    let row = |(part, usd): (Part, f64)| {
        [vec![part.into_str().into()], sum_and_share(usd, &spend.totals).into(), vec![about(part, spend)]]
            .concat()
    };
    let columns =
        [Column::Left("part"), Column::Right("cost"), Column::Right("share"), Column::Text("what it is")];
    let mut ranked = spend.totals.parts.ranked();
    ranked.retain(|(_, usd)| *usd >= smallest_share * spend.totals.parts.total());
    table(view, 2, &columns, ranked.into_iter().map(row))
}

/// The parts, with tool results by tool and rebuilds by cause.
pub fn parts_in_detail(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let totals = &spend.totals;
    let mut out = format!("\n{}", parts(spend, 0.0, view));
    let tools = spend.tools();
    if !tools.is_empty() {
        let row =
            |(tool, usd): &(&str, f64)| [vec![tool.to_string()], sum_and_share(*usd, totals).into()].concat();
        let columns = [Column::Name("results of"), Column::Right("cost"), Column::Right("share")];
        out += &format!(
            "\n{}{}",
            table(view, 2, &columns, tools.iter().take(top).map(row)),
            remarks::more(tools.len(), top)
        );
    }
    let mut rows = Vec::new();
    let mut advice = None;
    for (cause, rebuilds) in spend.rebuild_causes() {
        let [sum, share] = sum_and_share(rebuilds.usd, totals);
        rows.push(vec![
            cause.into_str().into(),
            rebuilds.count.to_string(),
            sum,
            share,
            about_rebuild(cause).into(),
        ]);
        if rebuilds.main_usd >= WORTH_ADVICE * totals.parts.total() {
            advice = advice.or(advice_for_rebuild(cause));
        }
    }
    if !rows.is_empty() {
        let columns = [
            Column::Left("rebuild"),
            Column::Right("count"),
            Column::Right("cost"),
            Column::Right("share"),
            Column::Text("when"),
        ];
        out += &format!("\n{}", table(view, 2, &columns, rows));
        out.extend(advice.map(|advice| view.paragraph(2, advice)));
    }
    out
}

pub fn sessions(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let unit = spend.totals.unit();
    let (mut rows, mut partial) = (Vec::new(), Vec::new());
    for (id, session) in spend.sessions().into_iter().take(top) {
        if session.has_spent_outside {
            partial.push(short_id(id));
        }
        let amount = session.totals.amount();
        rows.push(vec![
            short_id(id),
            unit.cell(amount),
            unit.share(amount, spend.totals.amount()),
            if unit == Unit::Dollars { shares(&session.totals.parts, 1) } else { units::UNKNOWN.into() },
            units::day(session.last, view.now),
            last_part(session.project.as_deref().unwrap_or_default()).into(),
        ]);
    }
    let columns = [
        Column::Left("session"),
        Column::Right(unit.title()),
        Column::Right("share"),
        Column::Left("largest part"),
        Column::Left("day"),
        Column::Text("project"),
    ];
    let mut out = table(view, 2, &columns, rows);
    if !partial.is_empty() {
        let ids = some_of(partial, 3);
        out += &view
            .paragraph(2, &format!("{ids} also ran outside this period, which `agentctl sessions` counts."));
    }
    out
}
