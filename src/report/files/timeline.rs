//! The report's timeline: a lane for each agent.

use std::collections::HashSet;

use maud::{Markup, html};

use crate::output::html::{day_and_minute, text, time_of_day};
use crate::output::units;
use crate::report::trace::{At, SessionTrace, TracedAgent, outcome_word};
use crate::sys::clock::{DAY, Millis, SECOND};

const WIDTH: f64 = 1000.0;
const MOST_LANES: usize = 150;
/// Any longer silence is drawn this long, or a night's break would squeeze the work into a sliver.
const LONGEST_PAUSE: Millis = 45 * SECOND;

/// Each distinct time of an event, with its distance from the start.
struct Scale(Vec<(Millis, Millis)>);

impl Scale {
    fn fitting(trace: &SessionTrace) -> Self {
        let runs =
            trace.agents.iter().map(|agent| trace.time_span_of(agent)).flat_map(|(from, to)| [from, to]);
        let mut times: Vec<Millis> =
            trace.timeline.iter().map(|entry| entry.event.ts).chain(runs).filter(|ts| *ts > 0).collect();
        times.sort_unstable();
        times.dedup();
        let mut last = (times.first().copied().unwrap_or(0), 0);
        let advance = |time: Millis| {
            last = (time, last.1 + (time - last.0).min(LONGEST_PAUSE));
            last
        };
        Self(times.into_iter().map(advance).collect())
    }

    fn length(&self) -> f64 {
        self.0.last().map_or(1, |(_, distance)| *distance).max(1) as f64
    }

    fn x(&self, time: Millis) -> f64 {
        let before = self.0[..self.0.partition_point(|(start, _)| *start <= time)].last();
        before
            .map_or(0.0, |(start, distance)| {
                (distance + (time - start).min(LONGEST_PAUSE)) as f64 / self.length() * WIDTH
            })
            .min(WIDTH)
    }

    fn time_at(&self, share: f64) -> Millis {
        let at = self.0.partition_point(|(_, distance)| (*distance as f64) < share * self.length());
        self.0.get(at).or(self.0.last()).map_or(0, |(time, _)| *time)
    }

    /// A bar's left edge and width, wide enough to see.
    fn bar(&self, from: Millis, to: Millis) -> (i64, i64) {
        let left = (self.x(from).round() as i64).min(WIDTH as i64 - 3);
        (left, (self.x(to).round() as i64 - left).max(3))
    }
}

/// `is_listed` says which events the page can link to.
pub fn timeline(trace: &SessionTrace, is_listed: &dyn Fn(At) -> bool) -> Markup {
    let scale = Scale::fitting(trace);
    let crosses_midnight = scale.time_at(0.0) / DAY != scale.time_at(1.0) / DAY;
    let label = |time| {
        if crosses_midnight { day_and_minute(time) } else { time_of_day(time) }
    };
    html! {
        ul.legend {
            @for (class, label) in [("model", "model"), ("success", "tool"), ("failure", "failed"), ("denied", "denied or cancelled"), ("pending", "no result")] {
                li { i class=(class) {} (label) }
            }
        }
        .lanes {
            @for agent in trace.agents.iter().take(MOST_LANES) { (lane(trace, agent, &scale, is_listed)) }
            span {}
            .axis { @for share in [0.0, 0.25, 0.5, 0.75, 1.0] { span { (label(scale.time_at(share))) } } }
        }
        p.note {
            "Times are UTC. Pauses over 45 s are shortened."
            @if trace.agents.len() > MOST_LANES { " The first " (MOST_LANES) " of " (trace.agents.len()) " agents are drawn." }
        }
    }
}

fn lane(trace: &SessionTrace, agent: &TracedAgent, scale: &Scale, is_listed: &dyn Fn(At) -> bool) -> Markup {
    let steps = agent
        .steps
        .iter()
        .map(|step| ("model", step.at, step.began, step.ended, step.response.request.model.as_str()));
    let calls = agent.calls.iter().map(|call| {
        (
            outcome_word(call.outcome),
            call.at,
            call.began,
            call.ended.unwrap_or(call.began),
            call.tool.as_str(),
        )
    });
    // Bars that would lie on top of each other are drawn once, and trouble is drawn last.
    let mut drawn = HashSet::new();
    let mut bars: Vec<_> = steps
        .chain(calls)
        .filter(|(class, _, from, to, _)| drawn.insert((*class, scale.bar(*from, *to))))
        .collect();
    bars.sort_by_key(|(class, ..)| ["model", "success"].iter().position(|calm| calm == class).unwrap_or(2));
    let (from, to) = trace.time_span_of(agent);
    let status = agent.run.as_ref().map_or("ok", |run| run.status.word(run.failed, run.is_cut_off()));
    let (left, width) = scale.bar(from, to);
    html! {
        span.name style={ "padding-left:" (agent.depth.min(8) as f64 * 0.7) "em" } title=(text(agent.name())) { (text(agent.name())) }
        svg viewBox="0 0 1000 18" preserveAspectRatio="none" role="img" aria-label={ (text(agent.name())) ": " (agent.calls.len()) " tool calls" } {
            rect class={ "run " (status) } x=(left) width=(width) height="18" {}
            @for (class, at, from, to, name) in bars {
                @let (left, width) = scale.bar(from, to);
                a href=[is_listed(at).then(|| format!("#e{}", at + 1))] tabindex="-1" {
                    rect class=(class) x=(left) width=(width) y=(if class == "model" { 6 } else { 2 }) height=(if class == "model" { 6 } else { 14 }) {
                        title { "#" (at + 1) " " (text(name)) ", " (units::duration(Some((to - from).max(0) as u64))) }
                    }
                }
            }
        }
    }
}
