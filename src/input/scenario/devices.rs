//! `devices`: the resources that nodes have in pieces.

use super::ScenarioReader;
use crate::input::document::Value;
use crate::input::kube::labels::{KEY, unique};
use crate::input::units::quantity;
use crate::model::{Device, Error, MOST_DEVICES, Scenario};

/// The usual way to count shares of a GPU.
const THOUSANDTHS: i64 = 1000;

impl ScenarioReader<'_> {
    /// `scenario` has its nodes and its pods.
    pub(super) fn devices(&mut self, list: Value, scenario: &Scenario) -> Result<Vec<Device>, Error> {
        let devices = list.each(|item| self.device(item, scenario))?;
        unique(list.items(), "resource", |item| item.get("resource").raw())?;
        self.note_pooled_shares(&devices, scenario);
        Ok(devices)
    }

    fn device(&mut self, item: Value, scenario: &Scenario) -> Result<Device, Error> {
        let (resource, size) = (KEY.read(item.get("resource"))?, item.get("size").parse(quantity)?);
        if !resource.contains('/') {
            return Err(item.get("resource").error("must be an extended resource, such as example.com/gpu"));
        }
        if size == 0 || size % 1000 != 0 {
            return Err(item.get("size").error("must be a whole number above 0"));
        }
        let (size, mut is_anywhere) = (size / 1000, false);
        for (owner, amount) in scenario.all_allocatable().map(|(owner, has)| (owner, has.get(&resource))) {
            is_anywhere |= amount > 0;
            if amount / size > MOST_DEVICES {
                let cause = format!("gives {owner} {} devices, past the limit of {MOST_DEVICES}", amount / size);
                return Err(item.get("size").error(cause));
            }
            if amount % size != 0 {
                let cause =
                    format!("nodes have a part of a device of {resource}, which is {size}. No pod can use that part");
                self.findings.warn("devices", &cause, format!("{owner} ({amount})"));
            }
        }
        if !is_anywhere {
            self.findings.warn("devices", "`devices` lists resources that no node has", &*resource);
        }
        let requested = scenario.all_requests().map(|requests| requests.amounts.get(&resource));
        for amount in requested.filter(|amount| *amount > size && amount % size != 0) {
            let cause = format!(
                "requests for more than one device of {resource}, which is {size}, are rounded up to whole ones"
            );
            self.findings.warn("devices", &cause, amount.to_string());
        }
        Ok(Device { resource, size })
    }

    fn note_pooled_shares(&mut self, devices: &[Device], scenario: &Scenario) {
        let held = scenario.all_allocatable().flat_map(|(_, has)| &has.others);
        let mut likely: Vec<_> = held
            .filter(|(name, amount)| *amount > THOUSANDTHS && amount % THOUSANDTHS == 0 && name.contains("gpu"))
            .map(|(name, _)| name)
            .collect();
        likely.sort_unstable();
        likely.dedup();
        for name in likely.into_iter().filter(|name| devices.iter().all(|device| device.resource != **name)) {
            if scenario.all_requests().any(|requests| requests.amounts.get(name) % THOUSANDTHS != 0) {
                let cause =
                    "a node's GPUs are one pool, so a share may span two. If it may not, list these in `devices`";
                self.findings.note(cause, &**name);
            }
        }
    }
}
