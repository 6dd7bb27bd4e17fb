//! Both ends of the Model Context Protocol. Each error is a sentence for the user.
//!
//! `rmcp`'s generic code is compiled in whichever crate uses it, and optimising it takes minutes. This crate is left
//! unoptimised, and keeps all of that code here by offering only trait objects and boxed futures.

pub mod client;
pub mod server;

use std::pin::Pin;

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, String>> + Send + 'a>>;

pub struct Tool {
    pub name: String,
    pub description: String,
    /// JSON Schema.
    pub schema: serde_json::Value,
    pub is_read_only: bool,
}
