//! What a program that embeds zonesim adds to the input.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Error, Scorer};

#[derive(Clone, Default)]
pub struct Hooks {
    pub scorer: Option<Arc<dyn Scorer>>,
    /// Once it is set, every run ends in an error.
    pub stop: Option<Arc<AtomicBool>>,
}

impl Hooks {
    pub fn scorer_name(&self) -> Option<&str> {
        self.scorer.as_ref().map(|scorer| scorer.name())
    }

    pub fn check_stop(&self) -> Result<(), Error> {
        let is_set = self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed));
        if is_set { Err(Error::new("interrupted")) } else { Ok(()) }
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").field("scorer", &self.scorer_name()).finish_non_exhaustive()
    }
}

impl PartialEq for Hooks {
    fn eq(&self, other: &Hooks) -> bool {
        self.scorer_name() == other.scorer_name()
    }
}
