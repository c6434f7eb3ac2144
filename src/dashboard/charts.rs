//! The dashboard's charts, drawn in plain HTML so that they follow the page's width and colours.

use maud::{Markup, html};

use super::breakdown::Breakdown;
use crate::cost::agent_spend::AgentDay;
use crate::cost::limits::LimitHit;
use crate::cost::spend::Spend;
use crate::cost::totals::{Amount, Unit};
use crate::history::parts::Part;
use crate::output::html::text;
use crate::sys::clock;

/// How many agents get a colour of their own. The rest share one.
pub const COLOURS: usize = 7;

/// A bar for each period, split by agent.
pub fn by_agent(
    breakdown: &Breakdown,
    coloured: &[&str],
    measure: impl Fn(&AgentDay) -> f64,
    show: impl Fn(f64) -> String,
) -> Markup {
    let mut bars = vec![[0.0; COLOURS + 1]; breakdown.periods];
    for (agent, periods) in &breakdown.by_agent {
        let series = coloured.iter().position(|name| name == agent).unwrap_or(COLOURS);
        bars.iter_mut().zip(periods).for_each(|(bar, amounts)| bar[series] += measure(amounts));
    }
    stacked(breakdown, &bars, coloured, &[], show)
}

/// What whole sessions cost in each period, split by part, with a mark where a usage limit was hit. Tokens have no
/// parts, so they are split by who used them.
pub fn whole_bill(breakdown: &Breakdown, spend: &Spend<'_>) -> Markup {
    let (unit, by_day) = (spend.totals.unit(), spend.days());
    let mut bars = vec![[0.0; COLOURS + 1]; breakdown.periods];
    for (period, date) in breakdown.dates() {
        let Some(totals) = by_day.get(&date) else { continue };
        if unit == Unit::Tokens {
            bars[period][0] += unit.size(totals.main);
            bars[period][1] += unit.size(totals.amount()) - unit.size(totals.main);
            continue;
        }
        for (part, usd) in totals.parts.ranked() {
            bars[period][part as usize] += usd;
        }
    }
    let series: &[&str] = if unit == Unit::Tokens {
        &["main conversation", "agents"]
    } else {
        &Part::ALL.map(|part| part.into_str())
    };
    stacked(breakdown, &bars, series, &spend.limits_hit, |size| in_words(size, unit))
}

pub fn in_words(size: f64, unit: Unit) -> String {
    unit.words(Amount { usd: Some(size), tokens: size as u64, is_lower_bound: false })
}

fn stacked(
    breakdown: &Breakdown,
    bars: &[[f64; COLOURS + 1]],
    coloured: &[&str],
    limits_hit: &[LimitHit],
    show: impl Fn(f64) -> String,
) -> Markup {
    let hits_in = |period: usize| {
        limits_hit.iter().filter(move |hit| breakdown.period_of(clock::local_day(hit.at)) == period)
    };
    let name = |series: usize| text(coloured.get(series).unwrap_or(&"others"));
    let highest = bars.iter().map(|bar| bar.iter().sum::<f64>()).fold(0.0, f64::max);
    let parts = |bar: [f64; COLOURS + 1]| bar.into_iter().enumerate().filter(|(_, size)| *size > 0.0);
    let about = |period: usize| {
        let lines: String =
            parts(bars[period]).map(|(series, size)| format!("\n{}: {}", name(series), show(size))).collect();
        let hits: String = hits_in(period)
            .map(|hit| format!("\nThe {} was hit, {}", hit.kind.noun(), clock::local_minute(hit.at)))
            .collect();
        format!("{}: {}{lines}{hits}", breakdown.date(period), show(bars[period].iter().sum()))
    };
    html! {
        @if highest <= 0.0 { p.empty { "Nothing is known for this period." } } @else {
            .axis { (show(highest)) }
            .chart role="img" aria-label={ "Bars from " (breakdown.date(0)) ", the highest " (show(highest)) } {
                @for (period, bar) in bars.iter().enumerate() {
                    div.hit[hits_in(period).next().is_some()] title=(about(period)) { @for (series, size) in parts(*bar) { i class={ "s" (series) } style=(format!("height:{:.1}%", 100.0 * size / highest)) {} } }
                }
            }
            .axis { span { (breakdown.date(0)) } span { (breakdown.last_date()) } }
            ul.legend {
                @for series in (0..=COLOURS).filter(|series| bars.iter().any(|bar| bar[*series] > 0.0)) { li { i class={ "s" (series) } {} (name(series)) } }
                @if !limits_hit.is_empty() { li.hit { "usage limit hit" } }
            }
        }
    }
}

/// A table cell with a small chart of calls. It sorts by how much the later half grew.
pub fn trend(periods: Option<&Vec<AgentDay>>) -> Markup {
    let calls: Vec<u64> = periods.into_iter().flatten().map(|amounts| amounts.calls).collect();
    let calls: Vec<u64> = calls.chunks(calls.len().div_ceil(31).max(1)).map(|few| few.iter().sum()).collect();
    let (earlier, later) = calls.split_at(calls.len() / 2);
    let most = calls.iter().copied().max().unwrap_or(0).max(1);
    let bar = |(at, count): (usize, &u64)| format!("M{} 18v-{}h3V18", at * 4, (count * 18).div_ceil(most));
    html! {
        td.number data-value=(later.iter().sum::<u64>() as i64 - earlier.iter().sum::<u64>() as i64) {
            @if !calls.is_empty() {
                svg viewBox={ "0 0 " (calls.len() * 4) " 18" } preserveAspectRatio="none" aria-hidden="true" {
                    path d=(calls.iter().enumerate().filter(|(_, count)| **count > 0).map(bar).collect::<String>()) {}
                }
            }
        }
    }
}

pub struct Share {
    pub label: String,
    pub size: f64,
    pub remark: String,
}

/// The largest few, each with a bar.
pub fn shares(mut all: Vec<Share>, most: usize, if_none: &str) -> Markup {
    all.sort_by(|a, b| b.size.total_cmp(&a.size));
    html! {
        @if all.is_empty() { p.empty { (if_none) } }
        .shares {
            @for share in all.iter().take(most) {
                span { (text(&share.label)) }
                span { i style=(format!("width:{:.1}%", 100.0 * share.size / all[0].size.max(f64::MIN_POSITIVE))) {} }
                span.note.number { (share.remark) }
            }
        }
        @if all.len() > most { p.note { "and " (all.len() - most) " more" } }
    }
}
