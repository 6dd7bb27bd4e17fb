//! Reading while a run writes. DuckDB locks other processes out, so the run answers their queries on a local socket.
//!
//! A socket's path must be short, so it is in a private temporary folder, and a link beside the grimoire leads to it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use duckdb::Connection;
use gauntlet_model::table::Table;
use parking_lot::RwLock;
use tempfile::TempDir;

use crate::file::clone_connection;
use crate::reader::{Question, in_utc};

const SOCKET: &str = "grimoire.sock";

fn link_of(grimoire: &Path) -> PathBuf {
    grimoire.canonicalize().unwrap_or_else(|_| grimoire.to_owned()).with_added_extension("sock")
}

/// Answers until it is dropped.
pub(crate) struct Relay {
    link: PathBuf,
    folder: TempDir,
    closing: Arc<AtomicBool>,
    /// Each reader holds a share of it while a query runs.
    asking: Arc<RwLock<()>>,
    doorman: Option<JoinHandle<()>>,
}

impl Relay {
    pub fn open(grimoire: &Path, db: Connection) -> io::Result<Self> {
        let link = link_of(grimoire);
        let closing = Arc::new(AtomicBool::new(false));
        let folder = tempfile::Builder::new()
            .prefix("gauntlet-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let listener = UnixListener::bind(folder.path().join(SOCKET))?;
        // Only the holder of the lock gets here, so any link is that of a run which was killed.
        if let Some(stale) = link.read_link().ok().filter(|target| target.ends_with(SOCKET)) {
            let _ = (
                std::fs::remove_file(&stale),
                std::fs::remove_dir(stale.with_file_name("")),
                std::fs::remove_file(&link),
            );
        }
        std::os::unix::fs::symlink(folder.path().join(SOCKET), &link)?;
        let asking = Arc::<RwLock<()>>::default();
        let (is_closing, turns) = (closing.clone(), asking.clone());
        let doorman = std::thread::spawn(move || {
            let mut guests: Vec<(JoinHandle<_>, UnixStream, Arc<duckdb::InterruptHandle>)> = Vec::new();
            for stream in listener.incoming().take_while(|_| !is_closing.load(Ordering::SeqCst)).flatten() {
                guests.retain(|(thread, ..)| !thread.is_finished());
                if let (Ok(own), Ok(other_end)) = (clone_connection(&db), stream.try_clone()) {
                    let (interrupt, asking) = (own.interrupt_handle(), turns.clone());
                    guests.push((
                        std::thread::spawn(move || serve(&own, &stream, &asking)),
                        other_end,
                        interrupt,
                    ));
                }
            }
            // Each has a connection that would keep the file locked. They ask the file itself next.
            for (thread, stream, interrupt) in guests {
                let _ = stream.shutdown(std::net::Shutdown::Both);
                interrupt.interrupt();
                let _ = thread.join();
            }
        });
        Ok(Self { link, folder, closing, asking, doorman: Some(doorman) })
    }

    /// Holds queries back while `work` runs. Does nothing if one is running.
    pub fn between_queries(&self, work: impl FnOnce()) {
        if let Some(_held) = self.asking.try_write() {
            work();
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.link);
        self.closing.store(true, Ordering::SeqCst);
        if UnixStream::connect(self.folder.path().join(SOCKET)).is_ok() {
            self.doorman.take().map(JoinHandle::join);
        }
    }
}

/// A line of JSON each way. All of one reader's questions see the same episodes.
fn serve(db: &Connection, mut stream: &UnixStream, asking: &RwLock<()>) -> io::Result<()> {
    in_utc(db);
    let _ = db.execute_batch("BEGIN TRANSACTION READ ONLY");
    for line in BufReader::new(stream).lines() {
        let question: Question = serde_json::from_str(&line?)?;
        let _share = asking.read();
        // This runs nothing but one SELECT, which cannot end the transaction.
        let answer = question.answer_select(db).map_err(|error| match error {
            message if message.contains("single SELECT") => {
                "a run is writing to the grimoire, and until it ends a query must be one SELECT".to_owned()
            }
            message => message,
        });
        if answer.is_err() {
            let _ = db.execute_batch("ROLLBACK; BEGIN TRANSACTION READ ONLY");
        }
        stream.write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?;
    }
    Ok(())
}

/// A reader's line to a run.
pub(crate) struct Line(BufReader<UnixStream>);

impl Line {
    pub fn to(grimoire: &Path) -> Option<Self> {
        UnixStream::connect(link_of(grimoire).read_link().ok()?)
            .ok()
            .map(|stream| Self(BufReader::new(stream)))
    }

    /// `None` if the run has ended.
    pub fn ask(&mut self, question: &Question) -> Option<Result<Table, String>> {
        self.0.get_mut().write_all((serde_json::to_string(question).ok()? + "\n").as_bytes()).ok()?;
        let mut answer = String::new();
        self.0.read_line(&mut answer).ok()?;
        serde_json::from_str(&answer).ok()
    }
}
