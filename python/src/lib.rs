//! `zonesim._native`: what the Python package needs of the crate. Its documented face is in `../zonesim`.

mod nodes;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use self::worker::{Policy, in_background};

pyo3::create_exception!(
    zonesim,
    Error,
    PyException,
    "Input was refused, or a run could not go on. The message says why."
);

fn raised(error: impl ToString) -> PyErr {
    Error::new_err(error.to_string())
}

#[pyclass(frozen)]
struct Simulation(zonesim::Simulation);

/// In a pool of its own, since rayon's global one would hang in a forked process.
fn load(
    py: Python<'_>,
    read: impl FnOnce() -> Result<zonesim::Simulation, zonesim::Error> + Send,
) -> PyResult<Simulation> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(8 << 20).build().map_err(raised)?;
    py.detach(|| pool.install(read)).map(Simulation).map_err(raised)
}

#[pymethods]
impl Simulation {
    #[staticmethod]
    fn from_text(py: Python<'_>, text: String) -> PyResult<Simulation> {
        load(py, || zonesim::Simulation::from_text(text))
    }

    #[staticmethod]
    fn from_paths(py: Python<'_>, paths: Vec<PathBuf>) -> PyResult<Simulation> {
        load(py, || zonesim::Simulation::from_paths(paths))
    }

    fn set(&self, py: Python<'_>, path: &str, value: &str) -> PyResult<Simulation> {
        load(py, || self.0.with(path, value))
    }

    fn command(&self, py: Python<'_>, words: Vec<OsString>, policy: Option<Policy>) -> PyResult<Reply> {
        let reply = in_background(py, policy, |scorer, stop| self.0.command(&words, scorer, Some(stop)))?;
        let zonesim::Reply { text, json, passed, warnings, notes, assumptions, results } = reply.map_err(raised)?;
        let figures = results.map(|results| Py::new(py, Figures(results))).transpose()?;
        Ok(Reply { text, json, passed, warnings, notes, assumptions, figures })
    }
}

#[pyclass(frozen, get_all)]
struct Reply {
    text: String,
    json: String,
    passed: bool,
    warnings: Vec<String>,
    notes: Vec<String>,
    assumptions: Vec<String>,
    figures: Option<Py<Figures>>,
}

#[pyclass(frozen)]
struct Figures(zonesim::Results);

#[pymethods]
impl Figures {
    fn figure(&self, name: &str) -> PyResult<Option<f64>> {
        self.0.figure(name).map_err(raised)
    }

    fn meets(&self, condition: &str) -> PyResult<bool> {
        self.0.meets(condition).map_err(raised)
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<Simulation>()?;
    module.add_class::<Reply>()?;
    module.add_class::<Figures>()?;
    module.add_class::<nodes::Nodes>()
}
