//! One `--vary` of `plan`: a range or a list.

use std::fmt;
use std::str::FromStr;

use crate::model::Error;
use crate::study::grid::{MOST_POINTS, split_path};
use crate::study::plan::Span;
use crate::study::{Axis, Grid};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dimension {
    Range(Span),
    List(Axis),
}

impl Dimension {
    pub fn grid(dimensions: &[Dimension]) -> Result<Grid, Error> {
        let axis = |dimension: &Dimension| match dimension {
            // One value past the limit is enough for the grid to be refused.
            Dimension::Range(span) => span.axis((span.low..=span.high).take(MOST_POINTS + 1)),
            Dimension::List(axis) => axis.clone(),
        };
        Grid::new(dimensions.iter().map(axis).collect())
    }

    pub fn as_range(&self) -> Option<&Span> {
        if let Dimension::Range(span) = self { Some(span) } else { None }
    }

    pub fn as_list(&self) -> Option<&Axis> {
        if let Dimension::List(axis) = self { Some(axis) } else { None }
    }
}

impl FromStr for Dimension {
    type Err = Error;

    fn from_str(text: &str) -> Result<Dimension, Error> {
        let (_, values) = split_path(text, "PATH=LOW..HIGH or PATH=V1,V2,...")?;
        // The name of a file may hold two dots too.
        let is_range = values.contains("..") && !values.contains([',', '/', '"', '\'', '{', '[']);
        if is_range { text.parse().map(Dimension::Range) } else { text.parse().map(Dimension::List) }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Dimension::Range(span) => span.fmt(f),
            Dimension::List(axis) => axis.fmt(f),
        }
    }
}
