//! A CronJob's Jobs are its revisions, so that their pods are reported under it.

use std::sync::Arc;

use super::kubelet::JobContainers;
use super::workloads::key_of;
use super::{RevisionId, Store, WorkloadChange, WorkloadId, Writer};
use crate::model::{JOB_NAME_LABELS, JOB_UID_LABELS, Workload, WorkloadKind, WorkloadRef};
use crate::sim::records::Cause;

impl Store {
    /// One that came in the input.
    pub fn find_job_of_cron(&self, job: &WorkloadRef) -> Option<RevisionId> {
        let found =
            self.workloads.revisions_by_name.get(&key_of(job)).copied().filter(|_| job.kind == WorkloadKind::Job);
        found.filter(|&id| !self.revisions[id].is_being_deleted)
    }

    pub(super) fn adopt_job(&mut self, cron_job: WorkloadId, job: &Arc<Workload>) {
        let known = self.find_job_of_cron(&job.id);
        let id = known.unwrap_or_else(|| self.add_plain_revision(cron_job, &job.template));
        let revision = &mut self.revisions[id];
        (revision.prefix, revision.replicas) = (format!("{}-", job.id.name).into(), job.replicas.unwrap_or(1));
        (revision.is_being_deleted, revision.containers) =
            (job.is_being_deleted, JobContainers::of(self.scenario.seed, job));
        self.workloads.name_revision(key_of(&job.id), id);
        self.workload_changed(cron_job, WorkloadChange::Adopted(id, job.clone()));
    }

    pub(super) fn add_job(
        &mut self,
        cron_job: WorkloadId,
        spec: &Workload,
        name: &str,
        spare: Option<RevisionId>,
    ) -> RevisionId {
        let mut revision = self.plain_revision(cron_job, &spec.template);
        (revision.prefix, revision.replicas) = (format!("{name}-").into(), spec.replicas.unwrap_or(1));
        // Labels of its own make each Job a class of its own, so it gets them only if its rules could tell.
        let rules = &spec.template.rules;
        if rules.spread.iter().any(|constraint| !constraint.match_label_keys.is_empty())
            || rules
                .affinity_terms()
                .any(|term| !(term.match_label_keys.is_empty() && term.mismatch_label_keys.is_empty()))
        {
            let labels = &mut Arc::make_mut(&mut revision.rules).labels;
            JOB_NAME_LABELS.into_iter().chain(JOB_UID_LABELS).for_each(|key| labels.set(key, name));
        }
        let id = match spare {
            Some(id) => {
                debug_assert!(self.revisions[id].pods.is_empty() && self.revisions[id].terminating == 0);
                self.revisions[id] = revision;
                id
            }
            None => self.revisions.push(revision),
        };
        self.workloads[cron_job].revisions.push(id);
        id
    }

    pub(super) fn scale_job(&mut self, id: RevisionId, parallelism: u32) {
        self.revisions[id].replicas = parallelism;
        self.workload_changed(self.revisions[id].workload, WorkloadChange::Revision(id));
    }
}

impl Writer<'_> {
    pub(super) fn delete_job(&mut self, id: RevisionId, cause: Cause) {
        let workload = self.revisions[id].workload;
        self.revisions[id].is_being_deleted = true;
        self.delete_revision(id, cause);
        self.workloads[workload].revisions.retain(|&other| other != id);
        self.workload_changed(workload, WorkloadChange::Revision(id));
    }
}
