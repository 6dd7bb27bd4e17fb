//! What the feature `temporal` makes of the `gauntlet` binary.

fn main() -> std::process::ExitCode {
    gauntlet::cli::main_with(Some(&gauntlet_cluster::TemporalCluster))
}
