//! A proxy in front of a node, with the bad habits of real providers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::http::{post, reply, serve};

/// What to do with one request.
#[derive(Clone, Debug)]
pub enum Fault {
    None,
    Delay(Duration),
    /// Answers a batch back to front.
    Reorder,
    /// Hangs up half way through the answer.
    Truncate,
    /// Hangs up without a word.
    Drop,
    /// This HTTP status and body.
    Raw(u16, String),
    /// One JSON-RPC error with a null id, under HTTP 200.
    Error(i64, String),
    /// This result for every call.
    Result(Value),
}

pub struct Proxy {
    pub url: String,
    requests: Arc<AtomicUsize>,
    forwarded: Arc<Mutex<Vec<Value>>>,
}

impl Proxy {
    /// `policy` is given each request's number and its calls.
    pub fn new(node_url: &str, policy: impl Fn(usize, &[Value]) -> Fault + Send + Sync + 'static) -> Self {
        let requests = Arc::new(AtomicUsize::new(0));
        let forwarded = Arc::<Mutex<Vec<Value>>>::default();
        let (node_url, count, log) = (node_url.to_owned(), requests.clone(), forwarded.clone());
        let url = serve(move |request| {
            let calls = request.body.as_array().map_or(std::slice::from_ref(&request.body), Vec::as_slice);
            let forward = || {
                log.lock().unwrap().extend_from_slice(calls);
                post(&node_url, &request.body).map(|reply| reply.body).ok_or(String::new())
            };
            let body = match policy(count.fetch_add(1, Ordering::SeqCst), calls) {
                Fault::None => forward()?,
                Fault::Delay(time) => {
                    std::thread::sleep(time);
                    forward()?
                }
                Fault::Reorder => match forward()? {
                    Value::Array(answers) => answers.into_iter().rev().collect(),
                    single => single,
                },
                Fault::Truncate => {
                    let body = forward()?.to_string();
                    let whole = reply(200, "", &body);
                    return Err(whole[..whole.len() - body.len() / 2].to_owned());
                }
                Fault::Drop => return Err(String::new()),
                Fault::Raw(status, body) => return Ok(reply(status, "", body)),
                Fault::Error(code, message) => {
                    json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } })
                }
                Fault::Result(result) => {
                    let answer =
                        |call: &Value| json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
                    if request.body.is_array() {
                        calls.iter().map(answer).collect()
                    } else {
                        answer(&request.body)
                    }
                }
            };
            Ok(reply(200, "", body))
        });
        Self { url, requests, forwarded }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }

    /// Each call for an account or a slot that has reached the node since this was last asked.
    pub fn take_state_reads(&self) -> Vec<String> {
        let calls = std::mem::take(&mut *self.forwarded.lock().unwrap());
        let reads = calls.iter().filter(|call| Self::reads_state(call));
        reads.map(|call| format!("{} {}", call["method"], call["params"])).collect()
    }

    pub fn reads_state(call: &Value) -> bool {
        ["eth_getBalance", "eth_getTransactionCount", "eth_getCode", "eth_getStorageAt"]
            .iter()
            .any(|method| call["method"] == *method)
    }
}
