//! The workload controllers. One runs when its object or one of its pods has changed, and reacts at once.

mod cron_job;
mod daemon_set;
mod deletion_order;
mod deployment;
mod job;
mod job_indexes;
mod operator;
mod replica_set;
mod stateful_set;
mod stuck;

use self::cron_job::CronJobState;
use self::daemon_set::DaemonSetState;
use self::deployment::DeploymentState;
use self::job::JobState;
use self::replica_set::PodCount;
use self::stateful_set::StatefulSetState;
use crate::model::{Controller, Error, Time, Workload, WorkloadKind};
use crate::scheduler::ids::grown;
use crate::sim::actor::{Actor, Stuck, When};
use crate::sim::store::{Api, Origin, Outlook, Store, WorkloadId};

/// A timer's key is a Job or a CronJob that has something to do then.
#[derive(Clone, Default)]
struct Workloads {
    /// By workload, from its first sync on.
    states: Vec<Option<State>>,
    /// Deployments that have made new pods, and take no old one until the scheduler has had its turn.
    resting: Vec<WorkloadId>,
}

#[derive(Clone)]
enum State {
    ReplicaSet(PodCount),
    Deployment(DeploymentState),
    StatefulSet(StatefulSetState),
    DaemonSet(DaemonSetState),
    Job(Box<JobState>),
    CronJob(Box<CronJobState>),
}

pub fn start(_: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    Some(Box::new(Workloads::default()))
}

impl State {
    fn new(spec: &Workload) -> State {
        match spec.controller {
            Controller::ReplicaSet => State::ReplicaSet(PodCount::default()),
            Controller::Deployment { .. } => State::Deployment(DeploymentState::default()),
            Controller::StatefulSet(_) => State::StatefulSet(StatefulSetState::default()),
            Controller::DaemonSet { .. } => State::DaemonSet(DaemonSetState::default()),
            Controller::Job(_) => State::Job(Box::default()),
            Controller::CronJob(_) => State::CronJob(Box::default()),
        }
    }
}

impl Workloads {
    fn sync(&mut self, id: WorkloadId, api: &mut Api<'_>) -> Result<(), Error> {
        if api.workload(id).origin == Origin::Operator {
            return operator::sync(id, api);
        }
        let Some(spec) = api.workload(id).spec.clone() else { return Ok(()) };
        // A Deployment's ReplicaSets carry on until they are deleted themselves.
        if spec.is_being_deleted && spec.id.kind != WorkloadKind::Deployment {
            return Ok(());
        }
        match (grown(&mut self.states, id.index()).get_or_insert_with(|| State::new(&spec)), &spec.controller) {
            (State::ReplicaSet(count), Controller::ReplicaSet) => replica_set::sync(count, id, &spec, api)?,
            (State::Deployment(state), Controller::Deployment { rolling, paused }) => {
                let was_resting = state.is_resting;
                state.sync(id, &spec, *rolling, *paused, api)?;
                self.resting.extend((state.is_resting && !was_resting).then_some(id));
            }
            (State::StatefulSet(state), Controller::StatefulSet(set)) => state.sync(id, &spec, set, api)?,
            (State::DaemonSet(state), Controller::DaemonSet { rolling }) => state.sync(id, &spec, *rolling, api)?,
            (State::Job(state), Controller::Job(job)) => job::sync(state, id, &spec, job, api)?,
            (State::CronJob(state), Controller::CronJob(cron)) => state.sync(id, &spec, cron, api)?,
            _ => debug_assert!(false, "{} has changed its kind", spec.id),
        }
        Ok(())
    }

    fn state(&self, id: WorkloadId) -> Option<&State> {
        self.states.get(id.index())?.as_ref()
    }
}

impl Actor for Workloads {
    /// All that it starts is queued in the store, which is enough to bring another round.
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        match when {
            When::BeforeScheduler => {
                while let Some(id) = api.next_changed_workload() {
                    api.count_work()?;
                    self.sync(id, api)?;
                }
            }
            When::AfterScheduler => {
                for id in self.resting.drain(..) {
                    if let Some(State::Deployment(state)) = &mut self.states[id.index()] {
                        state.is_resting = false;
                    }
                    api.requeue(id);
                }
            }
            When::AtRest => {}
        }
        Ok(false)
    }

    fn wake(&mut self, key: u64, api: &mut Api<'_>) -> Result<(), Error> {
        api.requeue(WorkloadId::new(key as usize));
        Ok(())
    }

    fn is_void(&self, key: u64, at: Time, store: &Store) -> bool {
        let id = WorkloadId::new(key as usize);
        match self.state(id).filter(|_| store.workload(id).spec.is_some()) {
            Some(State::Job(job)) => job.alarm != Some(at),
            Some(State::CronJob(cron)) => !cron.awaits(at),
            _ => true,
        }
    }

    fn outlook(&self, key: u64, store: &Store) -> Outlook {
        let id = WorkloadId::new(key as usize);
        match self.state(id) {
            Some(State::Job(job)) if job.has_deadline() => Outlook::Finite,
            _ => store.outlook_of(id),
        }
    }

    fn stuck(&self, verdict: &str, api: &mut Api<'_>) -> Vec<Stuck> {
        let ids = (0..api.workloads().count()).map(WorkloadId::new);
        ids.filter_map(|id| stuck::describe(id, self.state(id), verdict, api)).collect()
    }
}
