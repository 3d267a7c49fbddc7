//! `timings`: start-up, shutdown and creation times by workload.

use std::sync::Arc;

use super::ScenarioReader;
use super::scalars::delay;
use crate::input::document::Value;
use crate::input::overrides;
use crate::model::{Error, Scenario, Timing, WorkloadPattern};

impl ScenarioReader<'_> {
    pub(super) fn timings(
        &self,
        list: Value,
        scenario: &Scenario,
    ) -> Result<Vec<(WorkloadPattern, Arc<Timing>)>, Error> {
        let known = list.filled().map(|_| scenario.workload_names()).unwrap_or_default();
        list.each(|item| {
            let pattern = item.get("workload").parse(overrides::pattern)?.or_in(self.namespace);
            if !known.iter().any(|[namespace, kind, name]| pattern.matches(namespace, kind, name)) {
                let ids =
                    known.iter().map(|[namespace, kind, name]| format!("{namespace}/{}/{name}", kind.to_lowercase()));
                return Err(item.get("workload").unknown("workload", &pattern.to_string(), ids));
            }
            let time = |key| item.get(key).optional(|time| delay(time, self.files));
            let timing = Timing {
                startup: time("startupTime")?,
                shutdown: time("shutdownTime")?,
                creation: time("creationTime")?,
            };
            Ok((pattern, Arc::new(timing)))
        })
    }
}
