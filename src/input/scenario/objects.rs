//! Where the scenario meets the objects: its settings for them.

use super::ScenarioReader;
use super::capacity::zone_among;
use super::scalars::{chance, delay, namespaced};
use crate::input::document::Value;
use crate::input::kube::labels::unique;
use crate::input::kube::{JobSettings, Settings};
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::model::{Elastic, Error, Name};

impl ScenarioReader<'_> {
    pub(super) fn settings(
        &self,
        root: Value,
        manifests: &[Manifest],
        elastic: Option<&Elastic>,
    ) -> Result<Settings, Error> {
        let zones = elastic.map_or(&[][..], |elastic| &elastic.zones);
        let vswitch =
            |entry: Value| Ok((entry.key().into(), zones[zone_among(zones, entry.text()?, entry)?].0.clone()));
        let job = |item: Value| {
            Ok(JobSettings {
                job: item.get("name").optional(|name| existing_job(name, self.namespace, manifests))?,
                lifetime: item.get("lifetime").optional(|time| delay(time, self.files))?,
                failure_rate: item.get("failureRate").optional(chance)?,
            })
        };
        let implied = format!("{}/", self.namespace);
        unique(root.get("jobs").items(), "name", |item| item.get("name").raw().trim_start_matches(&implied))?;
        Ok(Settings {
            jobs: root.get("jobs").each(job)?,
            vswitches: root.get("elastic").get("vswitches").each(vswitch)?,
            elastic_zones: zones.iter().map(|(zone, _)| zone.clone()).collect(),
        })
    }

    /// Some objects are settings, which hold for the whole run.
    pub(super) fn check_applied(&mut self, manifests: &[Manifest]) -> Result<(), Error> {
        for manifest in manifests {
            match manifest.kind.role {
                Role::SchedulerConfig => {
                    return Err(manifest.value().error("an event cannot apply a KubeSchedulerConfiguration"));
                }
                Role::PriorityClass if !manifest.value().get("globalDefault").is_true() => {}
                Role::PriorityClass | Role::AutoscalerConfig => {
                    self.findings.warn(
                        "late-defaults",
                        "defaults that an event applies are read as holding from time 0",
                        manifest.to_string(),
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn existing_job(value: Value, namespace: &str, manifests: &[Manifest]) -> Result<(Name, Name), Error> {
    let (namespace, name) = namespaced(value, namespace)?;
    let jobs = || {
        manifests
            .iter()
            .filter(|manifest| matches!(manifest.kind.role, Role::Workload(kind) if kind.runs_to_completion()))
    };
    if jobs().any(|job| job.name() == &*name && job.namespace() == &*namespace) {
        return Ok((namespace, name));
    }
    let names = jobs().map(|job| format!("{}/{}", job.namespace(), job.name()));
    Err(value.unknown("Job", &format!("{namespace}/{name}"), names))
}
