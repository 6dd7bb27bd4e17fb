//! `gauntlet completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use gauntlet_model::text::decode;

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
        print(&decode(&script)).map(|()| 0)
    }
}
