//! `--minimize FIGURE`: what ranks the points that pass.

use std::fmt;
use std::str::FromStr;

use super::{Finding, Requirement};
use crate::metrics::{Figure, Summary};
use crate::model::{Error, Scenario};

/// Held as `FIGURE<=0`, so that it is read as a condition reads it: of several workloads, the highest counts.
#[derive(Debug, Clone, PartialEq)]
pub struct Objective(Requirement);

impl Objective {
    pub fn figure(&self) -> &'static Figure {
        self.0.figure
    }

    /// `None` if it is null, or of something that would never end.
    pub(super) fn of(&self, summary: &Summary) -> Option<f64> {
        Finding::new(&self.0, summary).judged().filter(|value| value.is_finite())
    }

    /// Refuses a WORKLOAD that stands for nothing in this scenario.
    pub fn check(&self, scenario: &Scenario) -> Result<(), Error> {
        self.0.check(scenario).map_err(|cause| Error::new(format!("--minimize {self}: {cause}")))
    }
}

impl FromStr for Objective {
    type Err = Error;

    fn from_str(text: &str) -> Result<Objective, Error> {
        if text.contains(['<', '>', '=', '!']) {
            return Err(Error::new("expected a figure alone, such as cost.total. A condition goes after --require"));
        }
        format!("{text}<=0").parse().map(Objective)
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.subject)
    }
}
