//! The `zonesim` command.

fn main() -> std::process::ExitCode {
    zonesim::command_line()
}
