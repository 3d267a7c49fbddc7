//! Which nodes hold which container images.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Name, Node};
use crate::scheduler::ids::NodeId;

#[derive(Debug, Clone, Default)]
pub struct Image {
    /// As the first node to hold it reported.
    pub bytes: i64,
    pub holders: Vec<NodeId>,
}

#[derive(Debug, Clone, Default)]
pub struct Images {
    /// Shared with forks, most of which never add or remove a node.
    by_name: Arc<FxHashMap<Name, Image>>,
    /// Rises with every change.
    pub version: usize,
}

impl Images {
    pub fn add(&mut self, id: NodeId, node: &Node) {
        self.version += node.images.len();
        for (name, bytes) in &node.images {
            let new = || Image { bytes: *bytes, holders: Vec::new() };
            let image = Arc::make_mut(&mut self.by_name).entry(name.clone()).or_insert_with(new);
            if image.holders.last() != Some(&id) {
                image.holders.push(id);
            }
        }
    }

    pub fn remove(&mut self, id: NodeId, node: &Node) {
        self.version += node.images.len();
        for (name, _) in &node.images {
            let by_name = Arc::make_mut(&mut self.by_name);
            let Some(image) = by_name.get_mut(name) else { continue };
            image.holders.retain(|&holder| holder != id);
            if image.holders.is_empty() {
                by_name.remove(name);
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&Image> {
        self.by_name.get(name)
    }
}
