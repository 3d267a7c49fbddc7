//! Embeds `scenarios/*.yaml`, so that a new example needs no change to the code.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=scenarios");
    let mut names = Vec::new();
    for entry in fs::read_dir("scenarios")? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".yaml").map(String::from));
    }
    names.sort();
    let entry = |name: &String| {
        let path = format!("/scenarios/{name}.yaml");
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n")
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("examples.rs");
    fs::write(out, format!("&[{}]", names.iter().map(entry).collect::<String>()))
}
