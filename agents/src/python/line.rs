//! Lines of JSON to and from a Python process.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long it listens before the caller is asked whether to go on.
const POLL: Duration = Duration::from_millis(50);
const MAX_MESSAGE_BYTES: usize = 512 << 20;

pub(super) struct Line {
    stream: BufReader<UnixStream>,
    /// As much of a message as has come.
    heard: Vec<u8>,
}

impl Line {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(POLL))?;
        Ok(Self { stream: BufReader::new(stream), heard: Vec::new() })
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(message)?;
        bytes.push(b'\n');
        self.stream.get_mut().write_all(&bytes)
    }

    /// `None` if no whole message came within a moment.
    pub fn poll<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let room = (MAX_MESSAGE_BYTES - self.heard.len()) as u64;
        match self.stream.by_ref().take(room).read_until(b'\n', &mut self.heard) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => Ok(None),
            Err(error) => Err(error),
            Ok(_) if self.heard.ends_with(b"\n") => {
                let message = serde_json::from_slice(&self.heard);
                self.heard.clear();
                Ok(Some(message?))
            }
            Ok(_) if self.heard.len() == MAX_MESSAGE_BYTES => Err(io::Error::new(
                ErrorKind::InvalidData,
                format!("it is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20),
            )),
            Ok(_) => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    pub fn receive_within<T: DeserializeOwned>(&mut self, patience: Duration) -> io::Result<T> {
        let mut polls = (0..patience.as_millis() / POLL.as_millis()).map(|_| self.poll());
        polls.find_map(Result::transpose).unwrap_or(Err(ErrorKind::TimedOut.into()))
    }

    /// Says that there is no more, and waits for the other end to hang up too.
    pub fn hang_up(&mut self, patience: Duration) {
        if self.stream.get_ref().shutdown(Shutdown::Write).is_ok() {
            drop(self.receive_within::<serde::de::IgnoredAny>(patience));
        }
    }
}
