//! A command runs on other threads. The caller's own thread answers its scorer's questions and watches for Ctrl-C,
//! so that exceptions, signals, debuggers and thread-local state all behave as in any Python call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use zonesim::{FeasibleNodes, PendingPod, Scorer, ScorerError};

use crate::nodes::Nodes;
use crate::raised;

const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);

#[derive(FromPyObject)]
pub struct Policy {
    name: String,
    score: Py<PyAny>,
    pick_device: Option<Py<PyAny>>,
}

enum Message {
    Score(PendingPod, FeasibleNodes, SyncSender<Vec<f64>>),
    PickDevice(PendingPod, FeasibleNodes, String, SyncSender<Option<usize>>),
    Done,
}

struct Relay {
    name: String,
    picks_devices: bool,
    caller: Sender<Message>,
}

impl Relay {
    fn ask<T>(&self, question: impl FnOnce(SyncSender<T>) -> Message) -> Result<T, ScorerError> {
        let (sender, answer) = sync_channel(1);
        self.caller.send(question(sender)).ok().and_then(|()| answer.recv().ok()).ok_or_else(|| "it raised".into())
    }
}

impl Scorer for Relay {
    fn score(&self, pod: &PendingPod, nodes: &FeasibleNodes) -> Result<Vec<f64>, ScorerError> {
        self.ask(|answer| Message::Score(pod.clone(), nodes.clone(), answer))
    }

    fn pick_device(
        &self,
        pod: &PendingPod,
        node: &FeasibleNodes,
        resource: &str,
    ) -> Result<Option<usize>, ScorerError> {
        if !self.picks_devices {
            return Ok(None);
        }
        self.ask(|answer| Message::PickDevice(pod.clone(), node.clone(), resource.into(), answer))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

/// Gives `call` the pod's fields and the nodes, which are taken back once it returns.
fn lend<'py, T>(
    py: Python<'py>,
    (pod, nodes): (PendingPod, FeasibleNodes),
    call: impl FnOnce(Bound<'py, PyAny>, &Bound<'py, Nodes>) -> PyResult<T>,
) -> PyResult<T> {
    let (requests, labels) = (pod.requests().into_py_dict(py)?, pod.labels().into_py_dict(py)?);
    let fields = (pod.name(), pod.namespace(), requests, labels, pod.priority(), pod.now().as_secs_f64());
    let nodes = Bound::new(py, Nodes(Some(nodes)))?;
    let answer = call(fields.into_pyobject(py)?.into_any(), &nodes);
    nodes.try_borrow_mut()?.0 = None;
    answer
}

/// Until the command is done, or Python raises. Dropping `messages` then fails any question that is left.
fn serve(py: Python<'_>, policy: Option<&Policy>, mut messages: Receiver<Message>) -> PyResult<()> {
    loop {
        py.check_signals()?;
        let waiting = &mut messages;
        match (py.detach(move || waiting.recv_timeout(BETWEEN_SIGNAL_CHECKS)), policy) {
            (Ok(Message::Score(pod, nodes, answer)), Some(Policy { score, .. })) => {
                let scores = lend(py, (pod, nodes), |pod, nodes| score.bind(py).call1((pod, nodes)))?;
                let (floats, _) = scores.extract::<&[u8]>()?.as_chunks();
                _ = answer.send(floats.iter().map(|bytes| f64::from_ne_bytes(*bytes)).collect());
            }
            (Ok(Message::PickDevice(pod, node, resource, answer)), Some(Policy { pick_device: Some(pick), .. })) => {
                _ = answer
                    .send(lend(py, (pod, node), |pod, node| pick.bind(py).call1((pod, node, resource))?.extract())?);
            }
            (Err(RecvTimeoutError::Timeout), _) => {}
            _ => return Ok(()),
        }
    }
}

/// Tells the caller even if the command panics.
struct Farewell(Sender<Message>);

impl Drop for Farewell {
    fn drop(&mut self) {
        _ = self.0.send(Message::Done);
    }
}

/// `command` is given the scorer, and a flag that tells it to stop.
pub fn in_background<T: Send>(
    py: Python<'_>,
    policy: Option<Policy>,
    command: impl FnOnce(Option<Arc<dyn Scorer>>, Arc<AtomicBool>) -> T + Send,
) -> PyResult<T> {
    let ((caller, messages), stop) = (channel(), Arc::new(AtomicBool::new(false)));
    let relay = policy.as_ref().map(|Policy { name, pick_device, .. }| {
        Arc::new(Relay { name: name.clone(), picks_devices: pick_device.is_some(), caller: caller.clone() }) as _
    });
    thread::scope(|scope| {
        let work = || {
            let _farewell = Farewell(caller);
            command(relay, stop.clone())
        };
        let worker = thread::Builder::new().spawn_scoped(scope, work)?;
        let served = serve(py, policy.as_ref(), messages);
        stop.store(served.is_err(), Ordering::Relaxed);
        let result = py.detach(|| worker.join().ok());
        served.and_then(|()| result.ok_or_else(|| raised("zonesim has crashed. This is a bug")))
    })
}
