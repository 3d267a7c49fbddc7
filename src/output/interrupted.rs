//! While results are being written, Ctrl-C waits for a moment at which they can be taken back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::model::Error;

static SIGNALLED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

static OWNS_SIGNALS: AtomicBool = AtomicBool::new(false);

/// Without this, `defer` does nothing: a program that embeds zonesim keeps its own handlers.
pub fn own_signals() {
    OWNS_SIGNALS.store(true, Ordering::Relaxed);
}

/// From now on the first signal only makes `check` fail. A second one ends the process at once.
pub fn defer() {
    if !OWNS_SIGNALS.load(Ordering::Relaxed) {
        return;
    }
    SIGNALLED.get_or_init(|| {
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // Without a handler the signal ends the process, which loses no earlier result either.
            let _ = flag::register_conditional_default(signal, signalled.clone())
                .and_then(|_| flag::register(signal, signalled.clone()));
        }
        signalled
    });
}

pub fn happened() -> bool {
    SIGNALLED.get().is_some_and(|signalled| signalled.load(Ordering::Relaxed))
}

pub fn check() -> Result<(), Error> {
    if happened() { Err(Error::new("interrupted. Earlier results are untouched")) } else { Ok(()) }
}
