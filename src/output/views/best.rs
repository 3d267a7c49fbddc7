//! The best passing point of a sweep, and the rule that chose it.

use serde_json::{Value, json};

use super::study::{no_mean, values_json};
use crate::metrics::Figure;
use crate::output::words::{amount, counted};
use crate::study::{Digest, Estimate, Grid, Objective, PointDigest};

const COST: &str = "cost.total";

pub struct Best {
    point: usize,
    /// The figure that ranks the points, and its name in full.
    figure: &'static Figure,
    name: String,
    /// `None` if no passing point has a mean: it is then only the first of them.
    ranked: Option<Estimate>,
    /// The passing points that have no mean of that figure.
    unranked: u64,
}

impl Best {
    /// By the objective, else by cost. `None` if no point passes.
    pub fn of(digest: &Digest, objective: Option<&Objective>) -> Option<Best> {
        let (cost_at, (_, cost)) = Figure::headlines().enumerate().find(|(_, (_, figure))| figure.name == COST)?;
        let (name, figure) = objective.map_or((COST.into(), cost), |own| (own.to_string(), own.figure()));
        let mean = |point: &PointDigest| objective.map_or(point.headlines[cost_at], |_| point.minimized).estimate();
        let passing = || digest.points.iter().enumerate().filter(|(_, point)| point.runs > 0 && point.misses == 0);
        let (first, _) = passing().next()?;
        let lowest =
            passing().filter_map(|(at, point)| Some((at, mean(point)?))).min_by(|a, b| a.1.mean.total_cmp(&b.1.mean));
        Some(Best {
            point: lowest.map_or(first, |(at, _)| at),
            ranked: lowest.map(|(_, estimate)| estimate),
            unranked: passing().filter(|(_, point)| mean(point).is_none()).count() as u64,
            name,
            figure,
        })
    }

    pub fn sentence(&self, grid: &Grid) -> String {
        let (label, name, why) = (grid.label(self.point), &self.name, no_mean(self.figure));
        let Some(estimate) = self.ranked else {
            return format!(
                "The first passing point is {label}. None is ranked, since {name} is {why}: choose a figure with \
                 --minimize."
            );
        };
        let mean = amount(self.figure.unit, Some(estimate.mean));
        let best = format!("The best passing point is {label}, with the lowest mean {name}: {mean}.");
        match self.unranked {
            0 => best,
            points => format!("{best} That leaves out {} where it is {why}.", counted(points, "passing point")),
        }
    }

    pub fn json(&self, grid: &Grid) -> Value {
        json!({
            "values": values_json(grid, self.point),
            "by": self.ranked.map(|_| &self.name),
            "figure": self.ranked,
            "unranked": self.unranked,
        })
    }
}
