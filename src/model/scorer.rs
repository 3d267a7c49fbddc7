//! A scorer of one's own, and what it is shown.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Node, PodRules, Resources};

/// Why a scorer gave up. It ends the run.
pub type ScorerError = Box<dyn std::error::Error + Send + Sync>;

/// Ranks nodes in place of the profile's scores. The filters, `percentageOfNodesToScore` and `scheduler.ties` still apply.
///
/// ```
/// use zonesim::{FeasibleNodes, PendingPod, Scorer, ScorerError, Simulation};
///
/// struct Fullest;
///
/// impl Scorer for Fullest {
///     fn score(&self, _: &PendingPod, nodes: &FeasibleNodes) -> Result<Vec<f64>, ScorerError> {
///         Ok(nodes.free("cpu").into_iter().map(|free| -free as f64).collect())
///     }
/// }
///
/// let simulation = Simulation::from_text(
///     "
/// apiVersion: zonesim/v1
/// kind: Scenario
/// arrivals:
///   - {name: job, rate: 1/s, count: 20, template: {spec: {containers: [{name: c, image: app, resources: {requests: {cpu: 1}}}]}}}
/// ",
/// )?;
/// assert_eq!(simulation.run()?.figure("nodes_in_use.final")?, Some(20.0));
/// assert_eq!(simulation.with_scorer(Fullest)?.run()?.figure("nodes_in_use.final")?, Some(2.0));
/// # Ok::<(), zonesim::Error>(())
/// ```
pub trait Scorer: Send + Sync {
    /// One number for each node, and the highest wins. There is at least one node.
    fn score(&self, pod: &PendingPod, nodes: &FeasibleNodes) -> Result<Vec<f64>, ScorerError>;

    /// For a pod that asks for a share of a device: which of `node.devices(resource)` it takes. `node` holds only the
    /// winner. `None` is the fullest device that fits.
    fn pick_device(
        &self,
        pod: &PendingPod,
        node: &FeasibleNodes,
        resource: &str,
    ) -> Result<Option<usize>, ScorerError> {
        let _ = (pod, node, resource);
        Ok(None)
    }

    /// What results call it.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }
}

/// The pod that is being placed. Amounts are in millicores, bytes, or the resource's own unit.
#[derive(Debug, Clone)]
pub struct PendingPod {
    pub(crate) name: String,
    pub(crate) rules: Arc<PodRules>,
    pub(crate) requests: Resources,
    pub(crate) now: Duration,
}

impl PendingPod {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        &self.rules.namespace
    }

    /// Its labels, by key.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rules.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.rules.priority
    }

    /// What it requests of one resource.
    pub fn request(&self, resource: &str) -> i64 {
        self.requests.get(resource)
    }

    /// All its requests that are above 0.
    pub fn requests(&self) -> impl Iterator<Item = (&str, i64)> {
        self.requests.iter().filter(|(_, amount)| *amount > 0)
    }

    /// The simulated time.
    pub fn now(&self) -> Duration {
        self.now
    }
}

/// The scheduler's side of `FeasibleNodes`.
pub(crate) trait NodeReader: Send + Sync {
    fn specs(&self) -> Vec<&Node>;
    /// What each node has, and what its pods request.
    fn amounts(&self, resource: &str) -> Vec<(i64, i64)>;
    fn devices(&self, resource: &str) -> Option<Vec<Vec<i64>>>;
    fn pod_requests(&self, resource: &str) -> Vec<Vec<i64>>;
}

/// The nodes that passed the filters, before the pod is added. Each method gives one entry for each, in the same order.
///
/// A clone is cheap, but one that is kept after the scorer has returned costs a copy of the cluster.
#[derive(Clone)]
pub struct FeasibleNodes(pub(crate) Arc<dyn NodeReader>);

impl FeasibleNodes {
    /// Their names.
    pub fn names(&self) -> Vec<&str> {
        self.0.specs().into_iter().map(|node| &*node.name).collect()
    }

    /// The value of one label, where a node has it.
    pub fn label(&self, key: &str) -> Vec<Option<&str>> {
        self.0.specs().into_iter().map(|node| node.labels.get(key).map(|value| &**value)).collect()
    }

    /// What each has of a resource. `pods` is one too.
    pub fn allocatable(&self, resource: &str) -> Vec<i64> {
        self.0.amounts(resource).into_iter().map(|(has, _)| has).collect()
    }

    /// What each has, less what its pods request.
    pub fn free(&self, resource: &str) -> Vec<i64> {
        self.0.amounts(resource).into_iter().map(|(has, requested)| has.saturating_sub(requested)).collect()
    }

    /// What is free on each of a node's devices. `None` if the resource is not among the scenario's `devices`.
    pub fn devices(&self, resource: &str) -> Option<Vec<Vec<i64>>> {
        self.0.devices(resource)
    }

    /// What each of a node's pods requests. They come in the same order for every resource.
    pub fn pod_requests(&self, resource: &str) -> Vec<Vec<i64>> {
        self.0.pod_requests(resource)
    }
}

impl fmt::Debug for FeasibleNodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FeasibleNodes").field(&self.names()).finish()
    }
}
