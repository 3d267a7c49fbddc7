//! What a controller is to the engine.

use dyn_clone::{DynClone, clone_trait_object};

use super::records::{Blocker, Outcome, WorkloadIndex};
use super::store::{Api, Outlook, Store};
use crate::model::{Action, Error, Time};
use crate::scheduler::Probe;

/// An actor's turns within an instant, which come round again until nothing changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// The timers that are due have fired.
    BeforeScheduler,
    AfterScheduler,
    /// Nothing else is left to happen in this instant.
    AtRest,
}

/// A controller. It is cloned when a run forks, so all that it remembers has to be in its own fields.
pub trait Actor: DynClone + Send + Sync {
    /// Says whether it did anything, so that the others get another turn. It is called in every instant: with nothing
    /// to do, it has to return at once.
    fn act(&mut self, _when: When, _api: &mut Api<'_>) -> Result<bool, Error> {
        Ok(false)
    }

    /// A scripted event, once the engine has done the part of it that is over at once.
    fn perform(&mut self, _action: &Action, _api: &mut Api<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// The time has come that it gave to `Api::wake_at` with this key.
    fn wake(&mut self, key: u64, api: &mut Api<'_>) -> Result<(), Error>;

    /// Timers cannot be taken back, but a void one is dropped and makes no instant.
    fn is_void(&self, _key: u64, _at: Time, _store: &Store) -> bool {
        false
    }

    /// Whether the run has to wait for a timer. Asked only when the run might be over.
    fn outlook(&self, _key: u64, _store: &Store) -> Outlook {
        Outlook::Finite
    }

    /// At the end of a run: a sentence for each thing that it cannot finish, with `verdict` as its verb.
    fn stuck(&self, _verdict: &str, _api: &mut Api<'_>) -> Vec<Stuck> {
        Vec::new()
    }

    /// At the end of a run: gives the warnings and notes that only the whole of it can show.
    fn warn(&self, _api: &mut Api<'_>) {}

    /// For a pod that fits nowhere: sentences on whether it would launch a node for it, and why not.
    fn explain_launch(&self, _pod: Probe, _api: &mut Api<'_>) -> Option<String> {
        None
    }

    /// Adds what only it knows of the run.
    fn conclude(&self, _outcome: &mut Outcome) {}
}

pub struct Stuck {
    pub text: String,
    /// Whose pods it waits for. Of a drain, the pod that `text` names.
    pub workload: Option<WorkloadIndex>,
    pub blockers: Vec<Blocker>,
}

clone_trait_object!(Actor);

/// Makes an actor at time 0, once the input is applied. `None` if the scenario has no use for it.
pub type Start = fn(&mut Api<'_>) -> Option<Box<dyn Actor>>;
