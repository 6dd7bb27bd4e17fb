//! A stored episode with all that is needed to run it again, and the file that it is exported as.

use std::io::{Read, Write};

use alloy_primitives::{B256, keccak256};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use gauntlet_agents::RecordedReplies;
use gauntlet_episode::Inputs;
use gauntlet_grimoire::Reader;
use gauntlet_model::limits::MAX_STATE_BYTES;
use gauntlet_model::record::{LlmCall, SETUP_STEP};
use gauntlet_model::{Digest, EpisodeRecord, ProgramState};
use gauntlet_reports::facts::facts;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Error;

const FORMAT: &str = "gauntlet-episode";
const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Past {
    pub id: String,
    pub scenario: String,
    pub variant: Value,
    pub seed: u64,
    pub status: String,
    pub error: Option<String>,
    /// The properties that did not hold.
    pub failed: Vec<String>,
    /// `None` if it did not reach its end.
    pub digest: Option<B256>,
    digest_version: u32,
    pub(crate) inputs: Inputs,
    /// What was read of its world.
    pub(crate) state: Vec<(String, String)>,
    pub(super) setup_facts: Vec<String>,
    pub(super) steps: Vec<PastStep>,
    pub(super) calls: Vec<PastCall>,
    #[serde(rename = "tape")]
    pub(super) replies: RecordedReplies,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) program_states: Vec<ProgramState>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PastStep {
    pub digest: B256,
    pub facts: Vec<String>,
}

/// A call after `setup`, that the agent made itself.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PastCall {
    pub step: u64,
    pub agent: String,
    pub tool: String,
    pub args: Value,
}

/// An export is this as gzipped JSON.
#[derive(Serialize, Deserialize)]
struct Envelope {
    format: String,
    version: u32,
    /// keccak256 of `episode` as it is written.
    checksum: B256,
    episode: Box<RawValue>,
}

/// Whether the agent was a `command` at the step of the call. A branch may have changed that.
fn is_of_program(call: &LlmCall, inputs: &Inputs) -> bool {
    let point = inputs.branch_points.iter().rfind(|point| point.step <= call.step.max(0) as u64);
    let settings = point.map_or(&inputs.scenario, |point| &point.scenario);
    settings["agents"][&*call.agent]["command"].is_array()
}

impl Past {
    /// `name` is the start of an id, `last` or `last-failed`. The record has all its rows.
    pub fn load(reader: &Reader, name: &str) -> Result<(Self, EpisodeRecord), Error> {
        let record = reader.episode(&reader.find_episode(name)?)?;
        let damaged =
            |error: serde_json::Error| Error::BadInput(format!("episode {} is damaged: {error}", record.id));
        let ((inputs, digest_version), history) = (reader.inputs(&record.id)?, &record.history);
        let inputs: Inputs = serde_json::from_str(&inputs).map_err(damaged)?;
        let own_calls =
            history.tool_calls.iter().filter(|call| call.step != SETUP_STEP && call.via.is_none());
        let calls = own_calls.map(|call| {
            let args = serde_json::from_str(&call.args)?;
            Ok(PastCall {
                step: call.step as u64,
                agent: call.agent.to_string(),
                tool: call.tool.clone(),
                args,
            })
        });
        let asked = history
            .tool_calls
            .iter()
            .filter(|call| call.tool.starts_with("user__") || call.tool.starts_with("mcp_"));
        let results = asked.map(|call| {
            let result = call.result.as_deref().map(serde_json::from_str).transpose()?;
            Ok((call.seq, result.ok_or(call.reason.clone().unwrap_or_default())))
        });
        // A program is not run again, so the replies that it got would go to the next model that asks.
        let of_models = history.llm_calls.iter().filter(|call| !is_of_program(call, &inputs));
        let replies = of_models.map(|call| serde_json::from_str(&call.reply));
        let replies = RecordedReplies {
            replies: replies.collect::<Result<_, _>>().map_err(damaged)?,
            results: results.collect::<Result<_, _>>().map_err(damaged)?,
        };
        let past = Self {
            replies,
            program_states: reader.program_states(&record.id)?,
            id: record.id.clone(),
            scenario: record.scenario.clone(),
            variant: serde_json::from_str(&record.variant).map_err(damaged)?,
            seed: record.seed,
            status: record.status.as_str().to_owned(),
            error: record.error.clone(),
            failed: record
                .checks
                .iter()
                .filter(|check| check.passed == Some(false))
                .map(|check| check.property.clone())
                .collect(),
            digest: record.digest,
            digest_version,
            state: reader.world_state(&inputs.world.hash.to_string())?,
            inputs,
            setup_facts: facts(history, SETUP_STEP),
            steps: history
                .steps
                .iter()
                .map(|step| PastStep { digest: step.digest, facts: facts(history, step.step) })
                .collect(),
            calls: calls.collect::<Result<_, _>>().map_err(damaged)?,
        };
        Ok((past, record))
    }

    /// How many steps it completed.
    pub fn step_count(&self) -> u64 {
        self.steps.len() as u64
    }

    pub fn world(&self) -> &gauntlet_chain::Head {
        &self.inputs.world
    }

    pub(super) fn check_digest_version(&self) -> Result<(), Error> {
        if self.digest_version == Digest::VERSION {
            return Ok(());
        }
        Err(Error::BadInput(format!(
            "episode {} has a digest of version {}, and this Gauntlet makes version {}; the two cannot be compared, so use the release that made it",
            self.id,
            self.digest_version,
            Digest::VERSION
        )))
    }

    pub fn to_file(&self) -> std::io::Result<Vec<u8>> {
        let episode = serde_json::value::to_raw_value(self)?;
        let envelope = Envelope {
            format: FORMAT.to_owned(),
            version: VERSION,
            checksum: keccak256(episode.get()),
            episode,
        };
        let mut packed = GzEncoder::new(Vec::new(), Compression::best());
        packed.write_all(&serde_json::to_vec(&envelope)?)?;
        packed.finish()
    }

    /// Reads an export, gzipped or not. The error says what is wrong with it.
    pub fn from_file(contents: &[u8]) -> Result<Self, String> {
        let mut unpacked = Vec::new();
        let json = if contents.starts_with(&[0x1f, 0x8b]) {
            let read = GzDecoder::new(contents).take(MAX_STATE_BYTES).read_to_end(&mut unpacked);
            read.map(|_| &unpacked[..]).map_err(|error| format!("it is cut short or damaged ({error})"))?
        } else {
            contents
        };
        let envelope = serde_json::from_slice::<Envelope>(json).map_err(|error| match error.is_eof() {
            true => "it is cut short".to_owned(),
            false => "it is not a file that `gauntlet export` wrote".to_owned(),
        })?;
        match envelope {
            _ if envelope.format != FORMAT => Err("it is not a file that `gauntlet export` wrote".to_owned()),
            Envelope { version, .. } if version > VERSION => {
                Err(format!("it is from a newer Gauntlet (format {version}; this one knows up to {VERSION})"))
            }
            Envelope { checksum, episode, .. } if checksum != keccak256(episode.get()) => {
                Err("it has been altered: its checksum does not match".to_owned())
            }
            Envelope { episode, .. } => {
                serde_json::from_str(episode.get()).map_err(|error| format!("it is damaged: {error}"))
            }
        }
    }
}
