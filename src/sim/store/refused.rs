//! What becomes of a pod that admission refuses: it is never made, and its controller tries again when that may help.
//!
//! A workload that a quota refused stands in the line of that cap. Room goes to the earliest for which it is enough,
//! and the others are not disturbed, so a long line costs nothing.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::pod::WorkloadId;
use super::size_index::{Item, SizeIndex};
use super::{Store, Writer};
use crate::model::{Name, Size, Time};
use crate::scheduler::ids::{ClassId, ShapeId, grown};

/// Rises with time. A workload keeps its own for as long as each of its turns ends in a refusal.
pub type Ticket = u64;

/// Those that wait under one cap, each with the amount that it needs. One that has gone on stays until it is reached.
#[derive(Debug, Clone, Default)]
pub struct Line(SizeIndex<Ticket, WorkloadId>);

#[derive(Clone, Default)]
pub struct Refused {
    /// By who was refused.
    records: IndexMap<String, Record, FxBuildHasher>,
    /// By workload.
    tickets: Vec<Option<Ticket>>,
    tickets_given: Ticket,
    /// Those that something other than room in a quota could help.
    await_objects: BTreeSet<WorkloadId>,
}

#[derive(Clone)]
struct Record {
    first_at: Time,
    first_reason: Name,
    /// Of pods that nothing makes again.
    lost: u64,
}

fn size(amount: i64) -> Size {
    Size { millicores: amount, bytes: 0 }
}

impl Line {
    /// Of two amounts for one ticket, the smaller holds.
    fn join(&mut self, ticket: Ticket, workload: WorkloadId, amount: i64) {
        let known = self.0.first_from(ticket).filter(|known| known.key == ticket);
        if known.is_none_or(|known| amount < known.size.millicores) {
            self.0.remove(ticket);
            self.0.insert(Item { key: ticket, size: size(amount), value: workload });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.first().is_none()
    }
}

impl Store {
    /// Takes from the namespace's lines the first workload, from this ticket on, for which there is room.
    pub(super) fn next_with_room(&mut self, ledger: usize, from: Ticket) -> Option<(Ticket, WorkloadId)> {
        loop {
            let firsts = self.quotas.lines(ledger).filter_map(|(Line(line), room)| {
                line.first_admitted(from, |needed| needed.fits_in(size(room))).map(|item| (item.key, item.value))
            });
            let (ticket, workload) = firsts.min()?;
            self.quotas.lines(ledger).for_each(|(Line(line), _)| line.remove(ticket));
            let entry = &self.workloads[workload];
            if self.refused.tickets[workload.index()] == Some(ticket)
                && entry.refusal.is_some()
                && entry.is_reconciled()
            {
                return Some((ticket, workload));
            }
        }
    }

    /// As the workload's turn begins.
    #[inline]
    pub(super) fn forget_refusal(&mut self, workload: WorkloadId) {
        if self.workloads[workload].refusal.take().is_none()
            && let Some(ticket) = self.refused.tickets.get_mut(workload.index())
        {
            *ticket = None;
        }
    }

    /// After objects were applied or claims deleted. A quota that was applied has lost its lines.
    pub(super) fn retry_refused(&mut self, has_new_quota: bool) {
        let mut refused = std::mem::take(&mut self.refused.await_objects);
        if has_new_quota && !self.refused.records.is_empty() {
            refused.extend(self.workloads().filter(|(_, entry)| entry.refusal.is_some()).map(|(id, _)| id));
        }
        refused.retain(|&workload| self.workloads[workload].refusal.is_some());
        refused.into_iter().for_each(|workload| self.requeue(workload));
    }

    /// For a workload that has just been refused such a pod. `may_change` if claims or admission have a say too.
    pub(super) fn wait_for_admission(
        &mut self,
        workload: WorkloadId,
        class: ClassId,
        shape: ShapeId,
        may_change: bool,
    ) {
        if !self.workloads[workload].has_controller() {
            return;
        }
        let refused = &mut self.refused;
        let ticket = *grown(&mut refused.tickets, workload.index()).get_or_insert_with(|| {
            refused.tickets_given += 1;
            refused.tickets_given
        });
        if let Some((line, amount)) = self.line_for(class, shape) {
            line.join(ticket, workload, amount);
        }
        if may_change {
            self.refused.await_objects.insert(workload);
        }
    }

    /// The pods that were refused and that nothing makes again, as in `pod NAMESPACE/NAME`, with the first reason.
    pub fn lost_to_admission(&self) -> impl Iterator<Item = (&String, &Name)> {
        let lost = self.refused.records.iter().filter(|(_, record)| record.lost > 0);
        lost.map(|(subject, record)| (subject, &record.first_reason))
    }

    pub fn tell_of_refusals(&mut self) {
        for (subject, Record { first_at, first_reason, lost }) in self.refused.records.clone() {
            let count = if lost > 1 { format!("{lost} in all, ") } else { String::new() };
            self.note(format!("admission refused {subject} ({count}first at {first_at}): {first_reason}"));
        }
    }
}

impl Writer<'_> {
    /// `subject` ends the sentence "admission refused".
    pub(super) fn refuse(&mut self, subject: String, workload: Option<WorkloadId>, reason: Name) {
        self.log("refused", None, || Some(format!("{subject}: {reason}")));
        let store = &mut *self.store;
        let first = Record { first_at: store.now, first_reason: reason.clone(), lost: 0 };
        let record = store.refused.records.entry(subject).or_insert(first);
        match workload.filter(|&id| store.workloads[id].has_controller()) {
            None => record.lost += 1,
            Some(id) => store.workloads[id].refusal = Some(reason),
        }
    }
}
