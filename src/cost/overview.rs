//! The first screen of `cost`, and the words for each part of the bill.

use super::gather::Account;
use super::spend::{MAIN, Spend, Totals, UNCLAIMED};
use super::text::{self, total};
use crate::history::parts::Part;
use crate::output::parts::{about_part, about_rebuild, shares};
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, View, units};
use crate::sys::clock::Window;
use crate::sys::text::{counted, last_part, short_id, some_of};

const AGENTS_SHOWN: usize = 2;
const SESSIONS_SHOWN: usize = 3;
/// A smaller part of the bill is left to `--by part`.
const SMALLEST_SHARE: f64 = 0.005;

/// The total, the subagents' share, and what changed since the window before.
pub fn headline(account: &Account<'_>, window: &Window, view: View<'_>) -> String {
    let spend = &account.spend;
    let total = view.paint(BOLD, &format!("Sessions cost {} ({})", total(&spend.totals), window.phrase()));
    let mut news = Vec::from_iter((!is_empty(spend)).then(|| text::subagents_part(&spend.totals)));
    news.extend(change(account));
    total + "\n" + &if news.is_empty() { String::new() } else { view.paragraph(0, &news.join(" ")) }
}

fn is_empty(spend: &Spend<'_>) -> bool {
    spend.session_count() == 0 && spend.totals.is_complete()
}

fn change(account: &Account<'_>) -> Option<String> {
    let previous = account.previous.as_ref()?;
    let (now, before) = (account.spend.totals.total_usd()?, previous.totals.total_usd()?);
    if before <= 0.0 {
        return (now > 0.0).then(|| "Nothing was spent in the period before.".into());
    }
    let direction = if now >= before { "more" } else { "less" };
    let share = units::share((now - before).abs(), before);
    let mut news = format!(
        "The total is {} ({share}) {direction} than the period before",
        units::money(Some((now - before).abs()))
    );
    if let Some((name, usd)) = account.spend.changes_since(previous).first() {
        let name = if *name == MAIN { "the main conversation" } else { name };
        news += &format!(
            "; {name} {} {}",
            if *usd > 0.0 { "rose" } else { "fell" },
            units::money(Some(usd.abs()))
        );
    }
    Some(news + ".")
}

pub fn text(account: &Account<'_>, window: &Window, view: View<'_>) -> String {
    let spend = &account.spend;
    let mut out = headline(account, window, view);
    if is_empty(spend) {
        return out
            + if window.is_all() {
                ""
            } else {
                "No session ran then. `agentctl cost all` covers all of history.\n"
            };
    }
    if spend.totals.parts.total() > 0.0 {
        out += &format!("\n{}", payers(spend, view));
        out +=
            &format!("\n{}\n{}", parts(spend, SMALLEST_SHARE, view), sessions(spend, SESSIONS_SHOWN, view));
    }
    let mut notes = Vec::new();
    let saving: f64 = account.advice.iter().filter_map(|advice| advice.saving_usd()).sum();
    if saving > 0.0 {
        let names = some_of(account.advice.iter().map(|advice| &advice.agent), 2);
        notes.push(format!(
            "A cheaper model for {names} would save {}: see `agentctl tune`.",
            units::money(Some(saving))
        ));
    }
    notes.extend(text::gaps(&spend.totals, str::to_owned));
    if !notes.is_empty() {
        out += &format!("\n{}", view.paragraph(0, &notes.join(" ")));
    }
    out + &view.paint(DIM, "More: --by agent, part, session, day, skill, model or project") + "\n"
}

/// A sum, and its share of what is known of the total.
fn sum_and_share(usd: f64, totals: &Totals) -> [String; 2] {
    [units::money(Some(usd)), units::share(usd, totals.parts.total())]
}

fn payers(spend: &Spend<'_>, view: View<'_>) -> String {
    let totals = &spend.totals;
    let row = |name: &str, usd: f64| {
        let [sum, share] = sum_and_share(usd, totals);
        // Shares would mislead where the cost of most runs is not known.
        vec![name.to_owned(), sum, if totals.are_most_runs_unknown() { units::UNKNOWN.into() } else { share }]
    };
    let mut rows = Vec::from_iter(totals.main_usd.map(|usd| row(MAIN, usd)));
    let agents: Vec<(&str, f64)> = spend
        .agents()
        .into_iter()
        .filter_map(|(name, agent)| Some((name, agent.tally.cost_usd()?)))
        .collect();
    let shown = if agents.len() > AGENTS_SHOWN + 1 { AGENTS_SHOWN } else { agents.len() };
    rows.extend(agents[..shown].iter().map(|(name, usd)| row(name, *usd)));
    if shown < agents.len() {
        let name = format!("({})", counted(agents.len() - shown, "other agent"));
        rows.push(row(&name, agents[shown..].iter().map(|(_, usd)| usd).sum()));
    }
    rows.extend(totals.unclaimed_usd.map(|usd| row(UNCLAIMED, usd)));
    table(view, 2, &[Column::Name("who"), Column::Right("cost"), Column::Right("share")], rows)
}

fn parts(spend: &Spend<'_>, smallest_share: f64, view: View<'_>) -> String {
    let row = |(part, usd): (Part, f64)| {
        [
            vec![part.into_str().into()],
            sum_and_share(usd, &spend.totals).into(),
            vec![about_part(part).into()],
        ]
        .concat()
    };
    let columns = [
        Column::Left("part"),
        Column::Right("cost"),
        Column::Right("share"),
        Column::Text("what it is, and what helps"),
    ];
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
            text::more(tools.len(), top)
        );
    }
    let mut rows = Vec::new();
    for (cause, rebuilds) in spend.rebuild_causes() {
        let name = vec![cause.into_str().into(), rebuilds.count.to_string()];
        rows.push(
            [name, sum_and_share(rebuilds.usd, totals).into(), vec![about_rebuild(cause).into()]].concat(),
        );
    }
    if !rows.is_empty() {
        let columns = [
            Column::Left("rebuild"),
            Column::Right("count"),
            Column::Right("cost"),
            Column::Right("share"),
            Column::Text("what helps"),
        ];
        out += &format!("\n{}", table(view, 2, &columns, rows));
    }
    out
}

pub fn sessions(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let mut rows = Vec::new();
    for (id, project, totals) in spend.sessions().into_iter().take(top) {
        let usd = totals.parts.total();
        let about = vec![shares(&totals.parts, 1), last_part(project.unwrap_or_default()).into()];
        rows.push(
            [vec![short_id(id)], vec![total(totals), units::share(usd, spend.totals.parts.total())], about]
                .concat(),
        );
    }
    let columns = [
        Column::Left("session"),
        Column::Right("cost"),
        Column::Right("share"),
        Column::Left("largest part"),
        Column::Text("project"),
    ];
    table(view, 2, &columns, rows)
}
