//! `zonesim example`: the scenarios that are built in.

use super::{Verdict, console};
use crate::input::Source;
use crate::model::Error;
use crate::model::text::nearest_hint;

/// Each file of `scenarios/`: its name, and its text.
const EXAMPLES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));
const DEMO: &str = "burst";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  zonesim example burst > mine.yaml\n  zonesim example burst | zonesim run -")]
pub struct Args {
    /// The scenario to print
    name: Option<String>,
}

pub fn main(args: &Args) -> Result<Verdict, Error> {
    match &args.name {
        Some(name) => console::print(text_of(name)?)?,
        None => console::print(&listing())?,
    }
    Ok(Verdict::Done)
}

pub fn demo() -> Result<Source, Error> {
    Ok(Source::Text { name: "the built-in demo".into(), text: text_of(DEMO)?.into() })
}

fn text_of(name: &str) -> Result<&'static str, Error> {
    let name = name.strip_suffix(".yaml").unwrap_or(name);
    let found = EXAMPLES.iter().find(|(known, _)| *known == name);
    found.map(|(_, text)| *text).ok_or_else(|| {
        let hint = nearest_hint(name, EXAMPLES.iter().map(|(known, _)| known));
        Error::new(format!("no example is named {name:?}{hint}; `zonesim example` lists all"))
    })
}

fn listing() -> String {
    let width = EXAMPLES.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, text): &(&str, &str)| {
        format!("{name:width$}  {}\n", text.lines().next().unwrap_or("").trim_start_matches('#').trim())
    };
    EXAMPLES.iter().map(line).collect::<String>() + "\nTo run one: zonesim example NAME | zonesim run -\n"
}
