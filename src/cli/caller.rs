//! Who gave a command: a person at a terminal, or a program that has the input loaded and keeps what is said.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::console;
use super::flags::InputFlags;
use crate::input::Inputs;
use crate::metrics::Summary;
use crate::model::{Error, Notice};

#[derive(Clone)]
pub enum Caller {
    Terminal,
    Program(Arc<Program>),
}

pub struct Program {
    pub inputs: Inputs,
    /// What a command line would give for them.
    pub flags: InputFlags,
    pub transcript: Mutex<Transcript>,
}

/// What a terminal would have been shown.
#[derive(Default)]
pub struct Transcript {
    pub text: String,
    pub json: String,
    pub notices: Vec<Notice>,
    pub assumptions: Vec<String>,
    /// Of `run`.
    pub summary: Option<Summary>,
}

impl Caller {
    /// A program's input is also put into `flags`.
    pub fn read(&self, flags: &mut InputFlags) -> Result<Inputs, Error> {
        let Caller::Program(program) = self else { return Inputs::read(&flags.sources()?) };
        flags.inputs.clone_from(&program.flags.inputs);
        flags.set.splice(..0, program.flags.set.iter().cloned());
        Ok(program.inputs.clone())
    }

    /// `None` at a terminal.
    pub fn transcript(&self) -> Option<MutexGuard<'_, Transcript>> {
        let Caller::Program(program) = self else { return None };
        Some(program.transcript.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn tell(&self, notices: &[Notice]) {
        match self.transcript() {
            Some(mut transcript) => transcript.notices.extend_from_slice(notices),
            None => notices.iter().for_each(console::notice),
        }
    }

    pub fn note(&self, text: impl Into<String>) {
        self.tell(&[Notice::Note(text.into())]);
    }

    /// At a terminal the process is about to end, and a large value takes a while to free.
    pub fn discard<T>(&self, value: T) {
        if matches!(self, Caller::Terminal) {
            std::mem::forget(value);
        }
    }
}
