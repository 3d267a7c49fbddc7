//! The feasible nodes, lent to a scorer for one call. Numbers go as the bytes of numpy's int64.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList, PyString};
use zonesim::FeasibleNodes;

use crate::raised;

/// Where a node has no more devices, or no more pods.
const PADDING: i64 = -1;

/// Emptied after the call, or else a scorer that kept it would cost a copy of the cluster for every pod.
#[pyclass]
pub struct Nodes(pub Option<FeasibleNodes>);

fn column<'py>(py: Python<'py>, numbers: &[i64]) -> Bound<'py, PyByteArray> {
    PyByteArray::new(py, Vec::from_iter(numbers.iter().map(|number| number.to_ne_bytes())).as_flattened())
}

/// With its shape.
type Matrix<'py> = (Bound<'py, PyByteArray>, (usize, usize));

fn matrix<'py>(py: Python<'py>, rows: &[Vec<i64>]) -> Matrix<'py> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0).max(1);
    let mut cells = vec![PADDING; rows.len() * width];
    cells.chunks_mut(width).zip(rows).for_each(|(cells, row)| cells[..row.len()].copy_from_slice(row));
    (column(py, &cells), (rows.len(), width))
}

impl Nodes {
    fn lent(&self) -> PyResult<&FeasibleNodes> {
        self.0
            .as_ref()
            .ok_or_else(|| raised("`nodes` can be read only until the scorer returns. Keep its arrays instead"))
    }
}

#[pymethods]
impl Nodes {
    fn count(&self) -> PyResult<usize> {
        Ok(self.lent()?.names().len())
    }

    fn names(&self) -> PyResult<Vec<&str>> {
        Ok(self.lent()?.names())
    }

    fn label<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyList>> {
        // Most labels have few values, and a string is slower to make than to find.
        let mut known = HashMap::new();
        let mut text = |value| known.entry(value).or_insert_with(|| PyString::new(py, value)).clone();
        PyList::new(py, self.lent()?.label(key).into_iter().map(|value| value.map(&mut text)))
    }

    fn free<'py>(&self, py: Python<'py>, resource: &str) -> PyResult<Bound<'py, PyByteArray>> {
        Ok(column(py, &self.lent()?.free(resource)))
    }

    fn allocatable<'py>(&self, py: Python<'py>, resource: &str) -> PyResult<Bound<'py, PyByteArray>> {
        Ok(column(py, &self.lent()?.allocatable(resource)))
    }

    fn devices<'py>(&self, py: Python<'py>, resource: &str) -> PyResult<Matrix<'py>> {
        let rows = self.lent()?.devices(resource);
        Ok(matrix(py, &rows.ok_or_else(|| raised(format!("{resource} is not among the scenario's `devices`")))?))
    }

    fn pod_requests<'py>(&self, py: Python<'py>, resource: &str) -> PyResult<Matrix<'py>> {
        Ok(matrix(py, &self.lent()?.pod_requests(resource)))
    }
}
