//! One anvil process, forked from a world that Gauntlet serves.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use alloy_json_rpc::{ErrorPayload, Id, ResponsePacket, ResponsePayload};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::server::Server;
use crate::rpc::{Endpoint, Question};
use crate::{ChainError, Hardfork, World};

/// Starts anvil, and kills it when its own input closes. Gauntlet holds the other end of that pipe, which the
/// system closes however Gauntlet ends, so no anvil outlives it even after SIGKILL.
const MINDER: &str = r#""$@" & exec >&- 2>&-; read -r _; kill -9 $!; wait"#;

const FLAGS: &str = "--host 127.0.0.1 --port 0 --accounts 0 --network optimism --no-mining --prune-history \
    --no-storage-caching --no-rate-limit --retries 0 --timeout 86400000 --threads 2 --no-cors \
    --no-request-size-limit --disable-default-create2-deployer --disable-min-priority-fee --disable-console-log";

const START_LIMIT: Duration = Duration::from_secs(60);
/// A call may wait on a throttled upstream. An episode's own time-out comes long before this.
const CALL_LIMIT: Duration = Duration::from_secs(3_600);

pub(super) type Answer = Result<Value, ErrorPayload<Value>>;

pub(super) struct Process {
    pub world: Arc<dyn World>,
    /// How many transactions it has mined, each of which it keeps in memory.
    pub mined: usize,
    /// After a failure its state cannot be trusted: a transaction may be pending.
    pub broken: bool,
    endpoint: Endpoint,
    minder: Minder,
    server: Server,
}

struct Minder(Child);

impl Drop for Minder {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// The nearest rules that anvil has to a hardfork of Base. Asked for older ones, it still runs Isthmus's EVM.
pub fn rules_for(hardfork: Hardfork) -> Hardfork {
    hardfork.clamp(Hardfork::Isthmus, Hardfork::Jovian)
}

impl Process {
    pub fn start(program: &Path, world: Arc<dyn World>) -> Result<Self, ChainError> {
        let server = Server::start(world.clone())?;
        let head = world.head();
        let failed = |cause: String| {
            ChainError::Engine(format!("anvil ({}) did not start: {cause}", program.display()))
        };
        let (output, writer) = std::io::pipe().map_err(|error| failed(error.to_string()))?;
        let errors = writer.try_clone().map_err(|error| failed(error.to_string()))?;
        let minder = Command::new("/bin/sh")
            .args(["-c", MINDER, "gauntlet-anvil"])
            .arg(program)
            .args(FLAGS.split_whitespace())
            .args(["--hardfork", &format!("{:?}", rules_for(world.hardfork())).to_lowercase()])
            .args(["--fork-url", server.url(), "--fork-block-number", &head.block.number.to_string()])
            .args([
                "--chain-id",
                &head.chain_id.to_string(),
                "--gas-limit",
                &head.block.gas_limit.to_string(),
            ])
            // No key, proxy or Foundry setting reaches it, and it has no home to fill. A launcher needs PATH.
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", "/dev/null")
            .env("NO_COLOR", "1")
            .current_dir("/")
            // Ctrl-C must not take the minder before it has done its job.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(writer)
            .stderr(errors)
            .spawn();
        let minder = Minder(minder.map_err(|error| failed(error.to_string()))?);
        let address =
            listening_at(output).map_err(|cause| server.failure().unwrap_or_else(|| failed(cause)))?;
        let url =
            format!("http://{address}").parse().map_err(|_| failed(format!("it listens on {address}")))?;
        let mut process = Self {
            world,
            mined: 0,
            broken: false,
            endpoint: Endpoint::new(url, CALL_LIMIT)?,
            minder,
            server,
        };
        process.ask::<Value>("anvil_setLoggingEnabled", json!([false]))?;
        Ok(process)
    }

    /// The process group that anvil is in.
    pub fn group(&self) -> u32 {
        self.minder.0.id()
    }

    /// A question that anvil has no good reason to refuse.
    pub fn ask<T: DeserializeOwned>(&mut self, method: &'static str, params: Value) -> Result<T, ChainError> {
        let answer = self.ask_all(&[(method, params)])?.pop().unwrap_or_default();
        self.parse(answer)
    }

    /// Questions whose order does not matter, in one round trip.
    pub fn ask_all(&mut self, questions: &[Question]) -> Result<Vec<Value>, ChainError> {
        let answers = self.exchange(questions)?.into_iter().zip(questions);
        let refused =
            |method, error: ErrorPayload<Value>| format!("anvil refused {method}: {}", error.message);
        let answers: Result<_, _> =
            answers.map(|(answer, (method, _))| answer.map_err(|e| refused(method, e))).collect();
        answers.map_err(|message| self.fail(ChainError::Engine(message)))
    }

    /// A question whose refusal means something, such as a revert.
    pub fn try_ask(&mut self, method: &'static str, params: Value) -> Result<Answer, ChainError> {
        Ok(self.exchange(&[(method, params)])?.pop().unwrap_or(Ok(Value::Null)))
    }

    pub fn parse<T: DeserializeOwned>(&mut self, answer: Value) -> Result<T, ChainError> {
        let malformed =
            |error| ChainError::Engine(format!("anvil gave an answer that is not understood: {error}"));
        serde_json::from_value(answer).map_err(|error| self.fail(malformed(error)))
    }

    pub fn fail(&mut self, error: ChainError) -> ChainError {
        self.broken = true;
        error
    }

    fn exchange(&mut self, questions: &[Question]) -> Result<Vec<Answer>, ChainError> {
        if self.broken {
            return Err(self
                .server
                .failure()
                .unwrap_or_else(|| ChainError::Died("it failed earlier".to_owned())));
        }
        if questions.is_empty() {
            return Ok(Vec::new());
        }
        let reply = self.endpoint.exchange(&questions.iter().collect::<Vec<_>>());
        // anvil passes off a failed fetch as a revert, a pending transaction or a panic. The server knows.
        if let Some(failure) = self.server.failure() {
            return Err(self.fail(failure));
        }
        let responses = match reply.map(|reply| reply.packet) {
            Ok(Some(ResponsePacket::Single(response))) => vec![response],
            Ok(Some(ResponsePacket::Batch(responses))) => responses,
            Ok(None) => Vec::new(),
            Err(cause) => return Err(self.fail(ChainError::Died(cause))),
        };
        let mut answers: Vec<Option<Answer>> = vec![None; questions.len()];
        for response in responses {
            if let Id::Number(id) = response.id
                && let Some(answer) = answers.get_mut(id as usize)
            {
                *answer = Some(match response.payload {
                    ResponsePayload::Success(value) => Ok(value),
                    ResponsePayload::Failure(error) => Err(error),
                });
            }
        }
        let answers: Option<_> = answers.into_iter().collect();
        answers.ok_or_else(|| self.fail(ChainError::Died("it left a call unanswered".to_owned())))
    }
}

/// Reads anvil's output up to its address, and goes on reading so that anvil never blocks on it.
fn listening_at(output: impl Read + Send + 'static) -> Result<String, String> {
    let (found, address) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = BufReader::new(output);
        let mut said = Vec::new();
        for line in output.by_ref().lines().map_while(Result::ok) {
            if let Some(address) = line.trim().strip_prefix("Listening on ") {
                let _ = found.send(Ok(address.to_owned()));
                let _ = std::io::copy(&mut output, &mut std::io::sink());
                return;
            }
            said.extend((!line.trim().is_empty() && said.len() < 6).then_some(line));
        }
        let _ = found.send(Err(format!(
            "it ended, saying \"{}\"; Gauntlet is tested with anvil 1.7.1",
            said.join(" ")
        )));
    });
    address.recv_timeout(START_LIMIT).unwrap_or_else(|_| Err("it never said where it listens".to_owned()))
}
