//! Runs the demo in two spread modes, and reads both figures and records: `cargo run --example strict_or_lenient`.

use zonesim::{Error, Record, Simulation};

fn main() -> Result<(), Error> {
    let demo = Simulation::from_text(include_str!("../scenarios/burst.yaml"))?;
    for mode in ["strict", "lenient"] {
        let mut held_back = 0;
        let results = demo.with("scheduler.spread", mode)?.run_with(|record| {
            if let Record::Pod(pod) = record {
                held_back += u32::from(!pod.gated.is_zero());
            }
        })?;
        let (skew, wait) =
            (results.figure("max_skew")?.unwrap_or(0.0), results.figure("pending_s.mean")?.unwrap_or(0.0));
        println!("{mode}: peak skew {skew}, mean wait {wait:.0} s, {held_back} pods held back by the gate");
        assert_eq!(results.meets("max_skew<=1")?, mode == "strict");
    }
    Ok(())
}
