//! Bare HTTP. A library would not let a server cut a reply short or hang up, which is what these are for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

/// A request or a reply.
pub struct Message {
    /// The first line and the headers.
    pub head: String,
    /// Null if it is not JSON.
    pub body: Value,
}

fn read(stream: &mut impl BufRead) -> Option<Message> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let length = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = Vec::new();
    stream.take(length.unwrap_or(0)).read_to_end(&mut body).ok()?;
    Some(Message { head, body: serde_json::from_slice(&body).unwrap_or_default() })
}

/// A whole reply. Each of `headers` ends in CRLF.
pub fn reply(status: u16, headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status} X\r\ncontent-type: application/json\r\n{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Serves until the process ends, and gives its URL. The handler's error is the last that it sends before hanging up.
pub fn serve(handler: impl Fn(Message) -> Result<String, String> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handler = Arc::new(handler);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handler = handler.clone();
            std::thread::spawn(move || {
                let mut stream = BufReader::new(stream);
                while let Some(request) = read(&mut stream) {
                    let reply = handler(request);
                    let (Ok(bytes) | Err(bytes)) = &reply;
                    if stream.get_mut().write_all(bytes.as_bytes()).is_err() || reply.is_err() {
                        return;
                    }
                }
            });
        }
    });
    url
}

pub fn post(url: &str, body: &Value) -> Option<Message> {
    let address = url.trim_start_matches("http://");
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let mut stream = TcpStream::connect(host).ok()?;
    let body = body.to_string();
    let head = format!("POST /{path} HTTP/1.1\r\nhost: {host}\r\ncontent-type: application/json");
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).ok()?;
    read(&mut BufReader::new(stream))
}
