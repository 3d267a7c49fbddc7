//! The limits that apply before a scenario is read, so that only the environment can raise them.

pub struct Limit {
    what: &'static str,
    variable: &'static str,
    default: usize,
    pub ceiling: usize,
}

/// For a file's tree, and for as much of its text as is held. The ceiling keeps every offset within 32 bits.
pub const FILE_MIB: Limit =
    Limit { what: "MiB held of one file", variable: "ZONESIM_MAX_FILE_MIB", default: 1024, ceiling: 4000 };
/// The ceiling keeps recursion within a worker thread's stack.
pub const DEPTH: Limit = Limit { what: "levels of nesting", variable: "ZONESIM_MAX_DEPTH", default: 128, ceiling: 400 };
pub const ALIASED_VALUES: Limit = Limit {
    what: "values that anchors and aliases repeat",
    variable: "ZONESIM_MAX_ALIASED_VALUES",
    default: 5_000_000,
    ceiling: 1_000_000_000,
};
pub const ALIASED_MIB: Limit = Limit {
    what: "MiB of text that anchors and aliases repeat",
    variable: "ZONESIM_MAX_ALIASED_MIB",
    default: 256,
    ceiling: 2000,
};
/// With this and the next, reading a pod trace takes under 4 GiB.
pub const TABLE_CELLS: Limit = Limit {
    what: "cells read of one CSV file",
    variable: "ZONESIM_MAX_TABLE_CELLS",
    default: 40_000_000,
    ceiling: 4_000_000_000,
};
pub const TRACE_SIZES: Limit = Limit {
    what: "different requests in one pod trace",
    variable: "ZONESIM_MAX_TRACE_SIZES",
    default: 2_000_000,
    ceiling: 1_000_000_000,
};
/// Two months of a row a second.
pub const SERIES_ROWS: Limit = Limit {
    what: "rows of replicas, demand or samples in one file",
    variable: "ZONESIM_MAX_SERIES_ROWS",
    default: 5_500_000,
    ceiling: 1_000_000_000,
};
pub const FOLDER_ENTRIES: Limit = Limit {
    what: "files and folders under one folder",
    variable: "ZONESIM_MAX_FOLDER_ENTRIES",
    default: 500_000,
    ceiling: 1_000_000_000,
};

impl Limit {
    pub fn get(&self) -> usize {
        let set = std::env::var(self.variable).ok().and_then(|text| text.trim().parse::<usize>().ok());
        set.unwrap_or(self.default).min(self.ceiling)
    }

    pub fn refusal(&self) -> String {
        let Limit { what, variable, ceiling, .. } = self;
        format!(
            "past the limit of {} {what}; the environment variable {variable} raises it, up to {ceiling}",
            self.get()
        )
    }
}
