//! `--vary PATH=V1,V2,...`, and the grid that several of them span.

use std::fmt;
use std::str::FromStr;

use crate::input::Override;
use crate::model::Error;

pub(super) const MOST_POINTS: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Axis {
    pub path: String,
    /// As YAML. Never empty.
    pub values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Axis, Error> {
        let (path, list) = split_path(text, "PATH=V1,V2,...")?;
        let mut values = Vec::new();
        for item in split_list(&list) {
            let bounds = item.split_once("..").map(|(low, high)| (low.parse::<i64>(), high.parse::<i64>()));
            match bounds {
                Some((Ok(low), Ok(high))) if low > high => return Err(Error::new(format!("{item} counts down"))),
                Some((Ok(low), Ok(high))) => values.extend((low..=high).take(MOST_POINTS + 1).map(|n| n.to_string())),
                _ if item.is_empty() => return Err(Error::new("one of the values is empty")),
                _ => values.push(item.to_owned()),
            }
            if values.len() > MOST_POINTS {
                return Err(too_many_points());
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some(twice) = values.iter().find(|&value| !seen.insert(value)) {
            return Err(Error::new(format!("the value {twice} is given twice")));
        }
        Ok(Axis { path, values })
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.path, self.values.join(","))
    }
}

pub(super) fn split_path(text: &str, form: &str) -> Result<(String, String), Error> {
    if !text.contains('=') {
        return Err(Error::new(format!("expected {form}")));
    }
    let Override { path, value } = text.parse()?;
    if path == "seed" {
        return Err(Error::new("the seed is varied with --seed and --seeds"));
    }
    Ok((path, value))
}

/// At the commas outside brackets and quotes, so that a value can be a YAML map or list.
fn split_list(list: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let is_separator = |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            (None, _) => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    list.split(is_separator).map(str::trim).collect()
}

/// `a=1, b=2`.
pub(super) fn label_of(varied: &[Override]) -> String {
    varied.iter().map(|set| format!("{}={}", set.path, set.value)).collect::<Vec<_>>().join(", ")
}

fn too_many_points() -> Error {
    Error::new(format!("--vary: the grid is past the limit of {MOST_POINTS} points. Split it into several studies"))
}

/// Every combination of the axes' values, numbered so that the last axis changes fastest.
#[derive(Debug, Clone)]
pub struct Grid {
    pub axes: Vec<Axis>,
    pub points: usize,
}

impl Grid {
    pub fn new(axes: Vec<Axis>) -> Result<Grid, Error> {
        for (at, axis) in axes.iter().enumerate() {
            if axes[..at].iter().any(|earlier| earlier.path == axis.path) {
                return Err(Error::new(format!("--vary {} is given twice", axis.path)));
            }
        }
        let points = axes.iter().try_fold(1usize, |points, axis| points.checked_mul(axis.values.len()));
        Ok(Grid { points: points.filter(|&points| points <= MOST_POINTS).ok_or_else(too_many_points)?, axes })
    }

    /// For each axis, the index of its value at a point.
    pub fn indexes(&self, mut point: usize) -> Vec<usize> {
        let mut indexes = vec![0; self.axes.len()];
        for (index, axis) in indexes.iter_mut().zip(&self.axes).rev() {
            (point, *index) = (point / axis.values.len(), point % axis.values.len());
        }
        indexes
    }

    /// What one step along an axis adds to the number of a point.
    pub fn stride(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(|axis| axis.values.len()).product()
    }

    pub fn overrides(&self, point: usize) -> Vec<Override> {
        let values = self.axes.iter().zip(self.indexes(point));
        values.map(|(axis, index)| Override::new(&axis.path, &axis.values[index])).collect()
    }

    pub fn label(&self, point: usize) -> String {
        if self.axes.is_empty() {
            return "nothing varied".into();
        }
        label_of(&self.overrides(point))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_split_at_the_outer_commas_and_ranges_unfold() {
        let axis: Axis = r#"a=1..3, 10s,{uniform: {min: 1s, max: 2s}},"x,y""#.parse().unwrap();
        assert_eq!(axis.values, ["1", "2", "3", "10s", "{uniform: {min: 1s, max: 2s}}", "\"x,y\""]);
        assert_eq!(axis.to_string().parse::<Axis>().unwrap(), axis);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("a", "PATH=V1"),
            ("a=1,,2", "empty"),
            ("a=1,1", "twice"),
            ("a=5..1", "counts down"),
            ("a=0..99999999999", "limit"),
            ("seed=1,2", "--seeds"),
        ] {
            assert!(text.parse::<Axis>().unwrap_err().to_string().contains(words), "{text}");
        }
    }

    #[test]
    fn the_last_axis_changes_fastest() {
        let grid = Grid::new(vec!["a=1,2".parse().unwrap(), "b=x,y,z".parse().unwrap()]).unwrap();
        assert_eq!((grid.points, grid.label(1), grid.label(5)), (6, "a=1, b=y".into(), "a=2, b=z".into()));
    }
}
