//! A request on its way to the thread that owns the episode.

use serde_json::Value;

use crate::RpcError;

pub type Answer = Result<Value, RpcError>;

pub struct Request {
    /// Which of a server's endpoints it came to.
    pub endpoint: usize,
    pub method: String,
    pub params: Value,
    /// The `User-Agent` of one that came by HTTP.
    pub user_agent: Option<std::sync::Arc<str>>,
    pub reply: tokio::sync::oneshot::Sender<Answer>,
}

impl Request {
    /// A client that has hung up is no concern of the episode's.
    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }
}
