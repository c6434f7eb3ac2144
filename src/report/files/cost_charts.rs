//! The report's pictures of cost: its parts, and the size of the context over time.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::history::parts::Parts;
use crate::output::html::day_and_minute;
use crate::output::parts::{about_part, about_rebuild};
use crate::output::units;
use crate::report::bill;
use crate::report::trace::SessionTrace;

const WIDTH: usize = 1000;
const HEIGHT: u64 = 150;

pub fn parts(parts: &Parts) -> Markup {
    let ranked = parts.ranked();
    html! {
        @if ranked.is_empty() { p.empty { "No request has a price." } }
        .loads {
            @for (part, usd) in &ranked {
                span { (part.into_str()) }
                span.bar { i class={ "s" (*part as usize) } style=(format!("width:{:.1}%", 100.0 * usd / ranked[0].1)) {} }
                span.number { (units::money(Some(*usd))) " · " (units::share(*usd, parts.total())) }
                p.note.about { (about_part(*part).replace('`', "")) }
            }
        }
    }
}

/// The main conversation's requests, evenly spaced, with its compactions and cache rebuilds.
pub fn context_size(trace: &SessionTrace) -> Markup {
    let requests = bill::context_steps(trace);
    let Some(peak) = requests.iter().map(|request| request.tokens).max() else {
        return html! { p.empty { "The log has no token counts." } };
    };
    // By x, so that a long session draws no more than can be seen.
    let mut heights: BTreeMap<usize, u64> = BTreeMap::new();
    let mut marks: BTreeMap<(usize, &str), String> = BTreeMap::new();
    let (mut compactions, mut rebuilds) = (0, 0);
    for (at, request) in requests.iter().enumerate() {
        let x = at * WIDTH / requests.len();
        heights.insert(x, (request.tokens as f64 / peak as f64 * HEIGHT as f64) as u64);
        if request.follows_a_compaction {
            compactions += 1;
            marks.insert(
                (x, "compaction"),
                format!("Compacted to {} tokens", units::count(Some(request.tokens))),
            );
        }
        if let Some((cause, usd)) = request.rebuild {
            rebuilds += 1;
            marks.insert(
                (x, "rebuild"),
                format!("Cached anew {}, for {}", about_rebuild(cause), units::money(Some(usd))),
            );
        }
    }
    let steps: String = heights.iter().map(|(x, height)| format!("H{x}V{}", HEIGHT - height)).collect();
    let time = |at: usize| day_and_minute(requests[at].ts);
    let highest = format!("{} tokens", units::count(Some(peak)));
    html! {
        .axis { (highest) }
        svg.sizes viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label={ "The size of each request, the largest " (highest) } {
            path d={ "M0 " (HEIGHT) (steps) "H" (WIDTH) "V" (HEIGHT) "Z" } {}
            @for ((x, class), about) in &marks { line class=(class) x1=(x) x2=(x) y1="0" y2=(HEIGHT) { title { (about) } } }
        }
        .axis { @for at in [0, requests.len() / 2, requests.len() - 1] { span { (time(at)) } } }
        ul.legend {
            li { i.compaction {} "compactions: " (compactions) }
            li { i.rebuild {} "cache rebuilds: " (rebuilds) }
        }
        p.note { "One step for each request of the main conversation. Times are UTC." }
    }
}
