//! Charts of one run over time, and of its waits.

use crate::metrics::{LoadTracker, Plots, Series, Summary};
use crate::model::{Event, Time};
use crate::output::Document;
use crate::output::chart::{Chart, Line, Lines, Style};

const MOST_ZONES: usize = 8;
const MOST_EVENTS_LISTED: usize = 30;
const MOST_MARKS: usize = 2000;
const DEMAND_POINTS: u64 = 600;

/// The time axis that a report's charts share.
pub struct Timeline<'a> {
    /// Well before the end of the run, if nothing changes in the rest.
    shown: Time,
    seconds_per_unit: f64,
    label: String,
    events: &'a [Event],
}

impl<'a> Timeline<'a> {
    pub fn new<'p>(end: Time, runs: impl Iterator<Item = &'p Plots>, events: &'a [Event]) -> Timeline<'a> {
        let events = &events[..events.partition_point(|event| event.at <= end)];
        let changes = runs.flat_map(|plots| {
            let by_zone = plots.running.iter().map(|(_, series)| series).chain(plots.nodes.values());
            let series = by_zone.chain(plots.workloads.iter().flat_map(|own| [&own.skew, &own.wanted, &own.serving]));
            series
                .filter_map(|series| Some(series.steps().next_back()?.0))
                .chain([plots.demand_ends])
                .chain(plots.hourly_cost().next_back().map(|(time, _)| time))
        });
        let changes = changes.chain(events.last().map(|event| event.at));
        let last = changes.max().unwrap_or(end);
        let shown = if last > Time::ZERO && last.0 < end.0 / 2 { last + Time(last.0 / 5) } else { end };
        let (unit, seconds_per_unit) = match shown.seconds() {
            ..=300.0 => ("s", 1.0),
            ..=18_000.0 => ("min", 60.0),
            ..=432_000.0 => ("h", 3600.0),
            _ => ("days", 86_400.0),
        };
        let label = format!("Time ({unit}){}", if shown < end { "; no change after this" } else { "" });
        Timeline {
            shown: if shown == Time::ZERO { Time::from_seconds(1) } else { shown },
            seconds_per_unit,
            label,
            events,
        }
    }

    fn x(&self, time: Time) -> f64 {
        time.seconds() / self.seconds_per_unit
    }

    pub fn line(&self, name: &str, style: usize, series: &Series) -> Line {
        self.steps(name, style, series.steps().map(|(time, value)| (time, value.into())))
    }

    fn steps(&self, name: &str, style: usize, steps: impl Iterator<Item = (Time, f64)>) -> Line {
        let mut points: Vec<_> = steps.map(|(time, value)| (self.x(time), value)).collect();
        points.extend(points.last().map(|&(_, value)| (self.x(self.shown), value)));
        Line { name: name.into(), style, points, intervals: Vec::new() }
    }

    pub fn chart(&self, title: String, y_label: &str, lines: Vec<Line>) -> Lines {
        let moments = self.moments().enumerate().step_by(self.events.len().div_ceil(MOST_MARKS).max(1));
        let caption = |index: usize| if index < MOST_EVENTS_LISTED { (index + 1).to_string() } else { String::new() };
        let marks = moments.map(|(index, events)| (self.x(events[0].at), caption(index))).collect();
        let (x_label, x_reach) = (self.label.clone(), 1.01 * self.x(self.shown));
        Lines { title, x_label, y_label: y_label.into(), lines, marks, x_reach, ..Lines::default() }
    }

    /// Running pods of one workload or, without one, of all.
    pub fn running(&self, title: String, plots: &Plots, workload: Option<usize>) -> Lines {
        let zones: Vec<(&str, &Series)> = match workload.and_then(|index| plots.workloads.get(index)) {
            Some(own) => own.running.iter().map(|(zone, series)| (&*plots.running[*zone].0, series)).collect(),
            None => plots.running.iter().map(|(zone, series)| (&**zone, series)).collect(),
        };
        self.by_zone(title, "Running pods", plots, zones)
    }

    /// Wanted against serving pods.
    pub fn serving(&self, title: String, plots: &Plots, workload: usize) -> Option<Lines> {
        let own = plots.workloads.get(workload)?;
        Some(self.chart(
            title,
            "Pods",
            vec![self.line("serving", 0, &own.serving), self.line("wanted", 1, &own.wanted)],
        ))
    }

    /// The same, with the pods that its load needs.
    pub fn demand(&self, title: String, plots: &Plots, workload: usize, tracker: &LoadTracker) -> Option<Lines> {
        let (mut chart, load) = (self.serving(title, plots, workload)?, &tracker.state.load);
        // The highest in each slice of time, so that no peak is lost.
        let (width, mut points) = (Time(self.shown.0.div_ceil(DEMAND_POINTS)), Vec::new());
        let mut from = Time::ZERO;
        while from < self.shown {
            let until = from + width;
            let corners =
                std::iter::successors(Some(from), |&time| Some(load.next_corner(time)).filter(|next| *next < until));
            let highest = corners.filter_map(|time| tracker.needed(time)).reduce(f64::max);
            points.extend(highest.map(|pods| (self.x(from), pods)));
            from = until.max(load.next_change(from));
        }
        points.extend(points.last().map(|&(_, pods)| (self.x(self.shown), pods)));
        chart.lines.extend((!points.is_empty()).then(|| Line {
            name: "demand".into(),
            style: 2,
            points,
            intervals: Vec::new(),
        }));
        chart.limit = tracker
            .state
            .hpa
            .as_ref()
            .filter(|hpa| tracker.range.1 >= hpa.max)
            .map(|hpa| (f64::from(hpa.max), format!("maxReplicas {}", hpa.max)));
        Some(chart)
    }

    pub fn nodes(&self, plots: &Plots) -> Option<Lines> {
        let zones = plots.nodes.iter().filter(|(_, series)| series.steps().any(|(_, nodes)| nodes > 0));
        let zones: Vec<_> = zones.map(|(zone, series)| (zone.as_deref().unwrap_or("no zone"), series)).collect();
        let changes = zones.iter().any(|(_, series)| series.steps().any(|(time, _)| time > Time::ZERO));
        changes.then(|| self.by_zone("Nodes that are up, by zone".into(), "Nodes", plots, zones))
    }

    pub fn cost(&self, plots: &Plots) -> Option<Lines> {
        let changes = plots.hourly_cost().any(|(time, _)| time > Time::ZERO);
        changes.then(|| {
            self.chart("What the nodes cost".into(), "Cost per hour", vec![self.steps("", 0, plots.hourly_cost())])
        })
    }

    fn by_zone(&self, mut title: String, y_label: &str, plots: &Plots, mut zones: Vec<(&str, &Series)>) -> Lines {
        zones.sort_by_key(|&(zone, _)| zone);
        if zones.len() > MOST_ZONES {
            title.push_str(&format!(" (the first {MOST_ZONES} of {} zones)", zones.len()));
        }
        // A zone keeps its colour from chart to chart.
        let mut all: Vec<&str> = plots.running.iter().map(|(zone, _)| &**zone).collect();
        all.extend(plots.nodes.keys().flatten().map(|zone| &**zone));
        all.sort_unstable();
        all.dedup();
        let style = |at, zone| if all.len() < MOST_ZONES { all.binary_search(zone).unwrap_or(all.len()) } else { at };
        let lines =
            zones.iter().take(MOST_ZONES).enumerate().map(|(at, (zone, s))| self.line(zone, style(at, zone), s));
        self.chart(title, y_label, lines.collect())
    }

    pub fn skew(&self, title: String, lines: Vec<Line>, allowed: Option<u32>) -> Lines {
        let limit = allowed.map(|allowed| (f64::from(allowed), format!("maxSkew {allowed}")));
        let y_reach = f64::from(allowed.unwrap_or(0)) + 1.0;
        Lines { limit, y_reach, ..self.chart(title, "Skew (pods)", lines) }
    }

    /// Says what the numbered marks stand for.
    pub fn explain_marks(&self, doc: &mut Document) {
        let caption = |(index, events): (usize, &[Event])| {
            let actions: Vec<_> = events.iter().map(|event| event.action.to_string()).collect();
            format!("({}) {}: {}", index + 1, events[0].at, crate::output::words::list(&actions, 3))
        };
        let captions: Vec<_> = self.moments().enumerate().take(MOST_EVENTS_LISTED).map(caption).collect();
        let more = self.moments().count() - captions.len();
        if !captions.is_empty() {
            let rest = if more > 0 { format!("; and {more} more") } else { String::new() };
            doc.text(format!("The dotted lines mark the scenario's events: {}{rest}.", captions.join("; ")));
        }
    }

    fn moments(&self) -> impl Iterator<Item = &'a [Event]> {
        self.events.chunk_by(|a, b| a.at == b.at)
    }
}

/// The share of pods whose wait, or a part of it, was no longer than each time. `part` indexes `Plots::waits`.
pub fn wait_line(name: &str, style: usize, plots: &Plots, part: usize) -> Line {
    let (histogram, all) = (&plots.waits[part], plots.known_waits.max(1));
    let mut pods = all.saturating_sub(histogram.len());
    let mut drawn = 100.0 * pods as f64 / all as f64;
    let mut points = vec![(0.0, 0.0), (0.0, drawn)];
    for bucket in histogram.iter_recorded() {
        pods += bucket.count_at_value();
        let percent = 100.0 * pods as f64 / all as f64;
        if percent - drawn >= 0.25 || pods == all {
            points.push((Time(histogram.median_equivalent(bucket.value_iterated_to())).seconds(), percent));
            drawn = percent;
        }
    }
    Line { name: name.into(), style, points, intervals: Vec::new() }
}

/// Its axis reaches `longest` seconds at least.
pub fn wait_chart(title: String, mut lines: Vec<Line>, longest: f64) -> Lines {
    let longest =
        lines.iter().filter_map(|line| line.points.last()).fold(longest, |longest, point| point.0.max(longest));
    let x_reach = if longest > 0.0 { longest * 1.03 } else { 1.0 };
    lines.iter_mut().for_each(|line| line.points.push((x_reach, 100.0)));
    let (x_label, y_label) = ("Wait (s)".into(), "Pods that waited no longer (%)".into());
    Lines { title, x_label, y_label, lines, style: Style::Steps, x_reach, ..Lines::default() }
}

/// The whole wait, and each cause that had a part in it.
pub fn waits_by_cause(title: String, summary: &Summary, plots: &Plots, longest: f64) -> Option<Chart> {
    let names =
        ["whole wait", "no node", "gated", if summary.has_elastic { "creating or starting" } else { "starting" }];
    let parts = (0..names.len()).filter(|&part| part == 0 || !plots.waits[part].is_empty());
    let lines = parts.map(|part| wait_line(names[part], part, plots, part)).collect();
    (plots.known_waits > 0).then(|| Chart::Lines(wait_chart(title, lines, longest)))
}
