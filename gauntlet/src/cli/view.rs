//! `gauntlet view`.

use std::sync::mpsc::channel;

use clap::Args;
use gauntlet_grimoire::GrimoireError;
use gauntlet_model::text::printable;
use gauntlet_viewer::Viewer;
use serde_json::json;

use super::select::exported_fork_url;
use super::{Db, Exit, print};
use crate::viewing::Replayer;
use crate::{Error, Options, Reader};

/// Look at runs and episodes in a browser, scrub their time, and branch from any moment
#[derive(Args)]
pub(super) struct View {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// Print the address as one line of JSON, under `url`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    db: Db,
}

impl View {
    pub fn run(self) -> Exit {
        match Reader::open(&self.db.path) {
            // The page fills in once it can be read.
            Err(waiting @ (GrimoireError::Missing(_) | GrimoireError::Locked { .. })) => {
                eprintln!("note: {}", printable(&waiting.to_string()));
            }
            opened => drop(opened?),
        }
        let program = std::env::current_exe().map_err(|error| {
            Error::CouldNotRun(format!("could not find this program's own file: {error}"))
        })?;
        let replayer = Replayer(Options { fork_url: exported_fork_url(), ..Options::default() });
        let routes = Viewer::new(&self.db.path, program, replayer).routes();
        let server =
            gauntlet_node::listen(self.port.unwrap_or(0), [routes]).map_err(|error| match self.port {
                Some(port) => Error::BadInput(format!("--port {port}: {error}")),
                None => error.into(),
            })?;
        let (stop, stopped) = channel::<()>();
        crate::live::on_interrupt(move || drop(stop))?;
        let url = &server.urls[0];
        if self.json {
            print(&format!("{}\n", json!({ "url": url })))?;
        } else {
            let db = printable(&self.db.path.to_string_lossy());
            print(&format!("Viewing {db} at\n  {url}\nPress Ctrl-C to stop.\n"))?;
        }
        if !self.no_open && open::that_detached(url).is_err() {
            eprintln!("note: no browser could be started, so open that address in one");
        }
        let _ = stopped.recv();
        Ok(0)
    }
}
