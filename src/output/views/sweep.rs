//! `sweep`: each figure across the grid.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::best::Best;
use super::study::{self, Replay, mean_cell, telling_figures, with_unit};
use super::{closing, flag_warnings, opening};
use crate::metrics::Figure;
use crate::output::chart::{Chart, Heat, Line, Lines, Style};
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{capitalized, count, counted};
use crate::study::sweep::{Layout, Shard};
use crate::study::{Digest, Estimate, PointDigest};

const MOST_CURVES: usize = 6;
/// A larger grid is drawn by an even choice of its values.
const MOST_CURVE_POINTS: usize = 150;
const MOST_HEAT_SIDE: usize = 32;
/// The figures of the terminal's table, and of the answer.
const BRIEF: [&str; 10] = [
    "down_for_good",
    "seconds_down",
    "stuck",
    "min_available_share",
    "upgrade_s",
    "max_skew",
    "pending_s.mean",
    "pending_s.p99",
    "pods.pending",
    "cost.total",
];

pub struct View<'a> {
    pub digest: &'a Digest,
    pub layout: &'a Layout,
    pub provenance: &'a Provenance,
}

impl View<'_> {
    pub fn brief(&self, replay: Replay<'_>) -> Document {
        let mut doc = self.answer();
        self.table(&mut doc, 40, |figure| self.is_brief(figure));
        self.troubles(&mut doc, replay);
        doc
    }

    pub fn report(&self, replay: Replay<'_>) -> Document {
        let (mut doc, notices) = (self.answer(), self.digest.notices());
        flag_warnings(&mut doc, self.provenance, &notices);
        self.troubles(&mut doc, replay);
        self.charts(&mut doc);
        self.table(&mut doc, 1000, |_| true);
        closing(&mut doc, self.provenance, &notices);
        doc
    }

    /// A shard need not reach every point.
    fn points(&self) -> impl Iterator<Item = (usize, &PointDigest)> {
        self.digest.points.iter().enumerate().filter(|(_, point)| point.runs > 0)
    }

    /// A shard has too few runs to tell, and with no goal no point is better than another.
    fn best(&self) -> Option<Best> {
        let objective = self.provenance.command.objective();
        let has_goal = objective.is_some() || !self.digest.requirements.is_empty();
        Best::of(self.digest, objective).filter(|_| has_goal && self.layout.shard == Shard::WHOLE)
    }

    fn answer(&self) -> Document {
        let Layout { grid, seeds, shard, .. } = self.layout;
        let (points, seeds) = (counted(grid.points as u64, "point"), study::seeds(self.provenance, *seeds));
        let what = if grid.axes.is_empty() {
            format!("a sweep of {seeds}")
        } else {
            format!("a sweep of {points} on {seeds}")
        };
        let mut doc = opening(self.provenance, &what);
        let mut sentences = Vec::new();
        if *shard != Shard::WHOLE {
            let (ours, all) = (count(self.digest.runs), counted(self.layout.runs(), "run"));
            sentences.push(format!("This is shard {shard}, with {ours} of {all}. `zonesim merge` joins the shards."));
        } else if let [only] = &self.digest.points[..]
            && !self.digest.requirements.is_empty()
        {
            sentences.push(format!(
                "Every requirement is met on {} of {}.",
                count(only.runs - only.misses),
                counted(only.runs, "seed")
            ));
        } else if !self.digest.requirements.is_empty() {
            let met = self.points().filter(|(_, point)| point.misses == 0).count() as u64;
            sentences.push(format!("{} of {points} meet every requirement on every seed.", count(met)));
        }
        sentences.extend(self.best().filter(|_| grid.points > 1).map(|best| best.sentence(grid)));
        let ranges = if *shard == Shard::WHOLE { self.ranges() } else { Vec::new() };
        let is_flat = sentences.is_empty() && ranges.is_empty();
        sentences.extend(study::downtime(self.digest, grid).map(|text| capitalized(&text)));
        sentences.extend(ranges);
        if is_flat {
            sentences.push(match grid.points {
                1 => "There is one point and no requirement, so nothing is compared.".into(),
                _ => "The means of the run's main figures are the same at every point.".into(),
            });
        }
        doc.push(Block::Answer(sentences.join(" ")));
        doc
    }

    fn is_brief(&self, figure: &Figure) -> bool {
        // Beside downtime it is only ever 0.
        BRIEF.contains(&figure.name) && (figure.name != "min_available_share" || self.digest.down_runs == 0)
    }

    /// How far the gravest figures vary.
    fn ranges(&self) -> Vec<String> {
        let grid = &self.layout.grid;
        let range = |&(at, label, figure): &(usize, &str, &Figure)| {
            let cell = |point: usize| (mean_cell(figure, &self.digest.points[point].headlines[at]), grid.label(point));
            // A point without a mean goes last: it never got there.
            let mean = |point: &PointDigest| point.headlines[at].estimate().map_or(f64::INFINITY, |own| own.mean);
            let (low, _) = self.points().min_by(|a, b| mean(a.1).total_cmp(&mean(b.1)))?;
            let (high, _) = self.points().max_by(|a, b| mean(a.1).total_cmp(&mean(b.1)))?;
            let ((from, first), (to, last)) = (cell(low), cell(high));
            (from != to).then(|| format!("{label} goes from {from} ({first}) to {to} ({last})."))
        };
        let (brief, others): (Vec<_>, Vec<_>) =
            telling_figures(self.digest).into_iter().partition(|(.., figure)| self.is_brief(figure));
        let ranges: Vec<_> = brief.iter().filter_map(range).take(2).collect();
        if ranges.is_empty() { others.iter().filter_map(range).take(1).collect() } else { ranges }
    }

    fn troubles(&self, doc: &mut Document, replay: Replay<'_>) {
        study::requirements(doc, self.digest, &self.layout.grid, replay);
        study::stuck(doc, self.digest, &self.layout.grid);
    }

    fn table(&self, doc: &mut Document, most: usize, is_shown: impl Fn(&Figure) -> bool) {
        let (grid, judged) = (&self.layout.grid, !self.digest.requirements.is_empty());
        let figures: Vec<_> =
            telling_figures(self.digest).into_iter().filter(|(.., figure)| is_shown(figure)).collect();
        let mut header: Vec<String> = grid.axes.iter().map(|axis| axis.path.clone()).collect();
        header.extend(figures.iter().map(|(_, label, _)| (*label).into()).chain(judged.then(|| "Seeds met".into())));
        let row = |(index, point): (usize, &PointDigest)| {
            let values = grid.overrides(index).into_iter().map(|set| set.value);
            let means = figures.iter().map(|&(at, _, figure)| mean_cell(figure, &point.headlines[at]));
            values.chain(means).chain(judged.then(|| format!("{}/{}", point.runs - point.misses, point.runs))).collect()
        };
        if header.is_empty() {
            return;
        }
        doc.heading("Means over the seeds");
        doc.table(grid.axes.len(), header, self.points().take(most).map(row));
        if self.points().count() > most {
            doc.text(format!("These are the first {}. sweep.json has them all.", counted(most as u64, "point")));
        }
    }

    fn charts(&self, doc: &mut Document) {
        if self.layout.grid.axes.is_empty() {
            return;
        }
        let plane = Plane::new(self.layout);
        let mut charts = Vec::new();
        if !self.digest.requirements.is_empty() {
            let met = |index: usize| {
                let PointDigest { runs, misses, .. } = self.digest.points[index];
                (runs > 0).then(|| Estimate { mean: 100.0 * (runs - misses) as f64 / runs as f64, interval: None })
            };
            charts.push(plane.chart("Seeds that meet every requirement", "Seeds (%)".into(), &met));
        }
        for (at, label, figure) in telling_figures(self.digest) {
            let estimate = |index: usize| self.digest.points[index].headlines.get(at)?.estimate();
            charts.push(plane.chart(label, with_unit(label, figure.unit), &estimate));
        }
        if !charts.is_empty() {
            doc.heading("Across the grid");
            let bars = if plane.rows.len() <= MOST_CURVES { " Bars are 95% intervals." } else { "" };
            let thinned = if plane.is_thinned { " An even choice of the grid's values is drawn." } else { "" };
            doc.text(format!("Means over the seeds.{bars} A gap is a figure that is null on some seed.{thinned}"));
            doc.charts(charts);
        }
    }
}

/// The grid laid flat: the axis with most values runs across, and each combination of the others is a row.
struct Plane {
    x_label: String,
    y_label: String,
    /// Each with its name, and what it adds to the number of a point.
    columns: Vec<(String, usize)>,
    rows: Vec<(String, usize)>,
    is_thinned: bool,
}

impl Plane {
    fn new(Layout { grid, .. }: &Layout) -> Plane {
        let across = (0..grid.axes.len()).rev().max_by_key(|&at| grid.axes[at].values.len()).unwrap_or(0);
        let stride = grid.stride(across);
        let others = |texts: Vec<String>| {
            texts
                .into_iter()
                .enumerate()
                .filter(|(at, _)| *at != across)
                .map(|(_, text)| text)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let values = grid.axes[across].values.iter().enumerate();
        let mut columns: Vec<_> = values.map(|(index, value)| (value.clone(), index * stride)).collect();
        if columns.iter().all(|(value, _)| as_number(value).is_some()) {
            columns.sort_by(|a, b| as_number(&a.0).unwrap_or(0.0).total_cmp(&as_number(&b.0).unwrap_or(0.0)));
        }
        let starts = (0..grid.points).filter(|&point| grid.indexes(point)[across] == 0);
        let rows: Vec<_> =
            starts.map(|at| (others(grid.overrides(at).into_iter().map(|set| set.value).collect()), at)).collect();
        let most_columns = if rows.len() <= MOST_CURVES { MOST_CURVE_POINTS } else { MOST_HEAT_SIDE };
        let thin = |all: Vec<(String, usize)>, most: usize| {
            let step = all.len().div_ceil(most);
            all.into_iter().step_by(step).collect()
        };
        Plane {
            x_label: grid.axes[across].path.clone(),
            y_label: others(grid.axes.iter().map(|axis| axis.path.clone()).collect()),
            is_thinned: columns.len() > most_columns || rows.len() > MOST_HEAT_SIDE,
            columns: thin(columns, most_columns),
            rows: thin(rows, MOST_HEAT_SIDE),
        }
    }

    fn chart(&self, title: &str, with_unit: String, estimate: &dyn Fn(usize) -> Option<Estimate>) -> Chart {
        let names: Vec<String> = self.columns.iter().map(|(name, _)| name.clone()).collect();
        let cells = |start: usize| self.columns.iter().map(move |(_, offset)| estimate(start + offset));
        let (x_label, y_label) = (self.x_label.clone(), self.y_label.clone());
        if self.rows.len() > MOST_CURVES {
            let rows = self.rows.iter().map(|(name, at)| (name.clone(), cells(*at).map(|e| Some(e?.mean)).collect()));
            let title = if with_unit.starts_with(title) { with_unit } else { format!("{title} (%)") };
            return Chart::Heat(Heat { title, x_label, y_label, columns: names, rows: rows.collect() });
        }
        let numbers: Option<Vec<f64>> = names.iter().map(|name| as_number(name)).collect();
        let x = |column: usize| numbers.as_ref().map_or(column as f64, |numbers| numbers[column]);
        let line = |(style, (name, start)): (usize, &(String, usize))| Line {
            name: if name.is_empty() { String::new() } else { format!("{y_label}={name}") },
            style,
            points: cells(*start).enumerate().map(|(at, e)| (x(at), e.map_or(f64::NAN, |e| e.mean))).collect(),
            intervals: (cells(*start).enumerate())
                .filter_map(|(at, e)| e?.interval.map(|[low, high]| (x(at), low, high)))
                .collect(),
        };
        let lines = self.rows.iter().enumerate().map(line).collect();
        let categories = if numbers.is_some() { Vec::new() } else { names };
        let (title, style) = (title.into(), Style::Dots);
        Chart::Lines(Lines { title, x_label, y_label: with_unit, lines, style, categories, ..Lines::default() })
    }
}

fn as_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// `sweep.json`, a point at a time.
impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Points<'a>(&'a View<'a>);
        impl Serialize for Points<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer
                    .collect_seq(self.0.points().map(|(at, point)| study::point_json(&self.0.layout.grid, at, point)))
            }
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("seeds", &self.layout.seeds)?;
        map.serialize_entry("points", &Points(self))?;
        map.serialize_entry("requirements", &study::requirements_json(self.digest, &self.layout.grid))?;
        map.serialize_entry("best", &self.best().map(|best| best.json(&self.layout.grid)))?;
        map.end()
    }
}
