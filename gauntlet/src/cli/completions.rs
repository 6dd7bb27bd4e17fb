//! `gauntlet completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Exit, print};

/// Print a shell's completions, as in: source <(gauntlet completions bash)
#[derive(Args)]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Exit {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "gauntlet", &mut script);
        print(&String::from_utf8_lossy(&script)).map(|()| 0)
    }
}
