//! The `zonesim` command.

/// It asks for huge pages, which spare a large run most of its page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    zonesim::command_line()
}
