//! Any other controller, such as Strimzi's or OpenKruise's: it is assumed to make a copy of each pod that it loses.

use crate::model::Error;
use crate::sim::store::{Api, NewPod, WorkloadId};

/// The kinds that replace a pod as soon as it is deleted. Others reuse its name and volumes, and wait until it is gone.
const HASTY_KINDS: [&str; 1] = ["CloneSet"];

pub fn sync(id: WorkloadId, api: &mut Api<'_>) -> Result<(), Error> {
    while api.next_change(id).is_some() {}
    api.watch_pods(id, false);
    let is_hasty = HASTY_KINDS.contains(&&*api.workload(id).info.kind);
    for revision in api.workload(id).revisions.clone() {
        let own = api.revision(revision);
        if own.replicas > 0
            && own.pods.is_empty()
            && (is_hasty || own.terminating == 0)
            && api.create_pod(NewPod::of(revision))?
        {
            api.note_of(
                "lost pods were replaced by copies, as their controllers are assumed to do",
                api.workload(id).to_string(),
            );
        }
    }
    Ok(())
}
