//! The `gauntlet` binary.

#[global_allocator]
static ALLOCATOR: gauntlet::Metered<mimalloc::MiMalloc> = gauntlet::Metered(mimalloc::MiMalloc);

fn main() -> std::process::ExitCode {
    gauntlet::cli::main()
}
