//! A world as a read-only RPC on loopback, for one anvil to fork. All anvils thus share one cache and limiter.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};

use alloy_primitives::{Address, B256, U64, U256, address};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::routing::post;
use axum::serve::ListenerExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::state_file::header_json;
use crate::{Account, ChainError, World};

/// anvil calls these at the start of every block, and here a block is one transaction. They are served as
/// empty, or each would cost the upstream a fetch that the embedded engine never makes.
pub(super) const SYSTEM_CONTRACTS: [Address; 4] = [
    address!("0x0000F90827F1C53a10cb7A02335B175320002935"),
    address!("0x000F3df6D732807Ef1319fB7B8bB8522d0Beac02"),
    address!("0x00000961Ef480Eb55e80D19ad83579A64c007002"),
    address!("0x0000BBdDc7CE488642fb579F8B00f3a590007251"),
];

pub(super) struct Server {
    url: String,
    served: Arc<Served>,
    task: JoinHandle<()>,
}

struct Served {
    world: Arc<dyn World>,
    /// The first time that the world had no answer.
    failure: OnceLock<ChainError>,
}

impl Server {
    pub fn start(world: Arc<dyn World>) -> Result<Self, ChainError> {
        let failed = |error| ChainError::Engine(format!("could not serve the world on loopback: {error}"));
        let runtime = crate::net::runtime()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).map_err(failed)?;
        // Unguessable, so that a web page cannot spend the user's RPC quota.
        let path = format!("/{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1));
        let url = format!("http://{}{path}", listener.local_addr().map_err(failed)?);
        let served = Arc::new(Served { world, failure: OnceLock::new() });
        let router = Router::new().route(&path, post(handle)).with_state(served.clone());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(Self { url, served, task: runtime.spawn(async { drop(axum::serve(listener, router).await) }) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn failure(&self) -> Option<ChainError> {
        self.served.failure.get().cloned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn handle(State(served): State<Arc<Served>>, body: Bytes) -> String {
    // A fork may wait on its upstream.
    let reply =
        tokio::task::spawn_blocking(move || match serde_json::from_slice(&body).unwrap_or_default() {
            Value::Array(requests) => requests.iter().map(|request| served.reply(request)).collect(),
            request => served.reply(&request),
        });
    reply.await.unwrap_or_default().to_string()
}

impl Served {
    fn reply(&self, request: &Value) -> Value {
        let refusal = |code: i32, message: String| json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": message } });
        match self.answer(request["method"].as_str().unwrap_or_default(), &request["params"]) {
            Some(Ok(result)) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
            Some(Err(error)) => refusal(-32603, self.failure.get_or_init(|| error).to_string()),
            None => refusal(-32601, "this server only reads state".to_owned()),
        }
    }

    /// `None` for a method that it lacks, or parameters that make no sense.
    fn answer(&self, method: &str, params: &Value) -> Option<Result<Value, ChainError>> {
        fn param<T: DeserializeOwned>(value: &Value) -> Option<T> {
            T::deserialize(value).ok()
        }
        let head = self.world.head();
        let of_account = |part: fn(Account) -> Value| Some(self.account(param(&params[0])?).map(part));
        Some(match method {
            "eth_chainId" => Ok(json!(U64::from(head.chain_id))),
            "eth_blockNumber" => Ok(json!(U64::from(head.block.number))),
            "eth_gasPrice" => Ok(json!(U64::from(head.block.base_fee))),
            "eth_getTransactionReceipt" | "eth_getTransactionByHash" => Ok(Value::Null),
            "trace_transaction" => Ok(json!([])),
            "eth_getBlockByHash" => self.block(head.block.number),
            "eth_getBlockByNumber" => {
                self.block(param::<U64>(&params[0]).map_or(head.block.number, |number| number.to()))
            }
            "eth_getBalance" => of_account(|account| json!(account.balance))?,
            "eth_getTransactionCount" => of_account(|account| json!(U64::from(account.nonce)))?,
            "eth_getCode" => of_account(|account| json!(account.code.bytes()))?,
            "eth_getAccountInfo" => of_account(
                |Account { balance, nonce, code }| json!({ "balance": balance, "nonce": U64::from(nonce), "code": code.bytes() }),
            )?,
            "eth_getStorageAt" => self
                .world
                .storage(param(&params[0])?, param::<U256>(&params[1])?)
                .map(|value| json!(B256::from(value))),
            _ => return None,
        })
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        self.world.hardfork().refuse_native(address)?;
        if SYSTEM_CONTRACTS.contains(&address) { Ok(Account::default()) } else { self.world.account(address) }
    }

    /// Of an earlier block, anvil wants only the hash.
    fn block(&self, number: u64) -> Result<Value, ChainError> {
        let head = self.world.head();
        let hash = match number.cmp(&head.block.number) {
            std::cmp::Ordering::Less => self.world.block_hash(number)?,
            std::cmp::Ordering::Equal => head.hash,
            std::cmp::Ordering::Greater => crate::Head::invented_hash(number),
        };
        let mut block = header_json(&crate::Block { number, ..head.block });
        (block["hash"], block["transactions"], block["uncles"]) = (json!(hash), json!([]), json!([]));
        Ok(block)
    }
}
