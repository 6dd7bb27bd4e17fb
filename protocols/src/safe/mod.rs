//! Safe 1.4.1, for agents whose account is one. It holds nothing that is valued.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::address;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{Adapter, CatalogRequest, Protocol, Token, abi};
use gauntlet_gate::smart::{
    MULTI_SEND, MULTI_SEND_CALL_ONLY, SAFE_FACTORY, SAFE_FALLBACK_HANDLER, SAFE_SINGLETON,
};
use gauntlet_setup::Package;

use crate::Plugin;
use crate::replica::packages::{Artifacts, Form};
use crate::replica::{Builder, ReplicaError, ReplicaPart};

pub(crate) const NAME: &str = "safe";

const SIGNATURES: &[&str] = &[
    "execTransaction(address to, uint256 value, bytes data, uint8 operation, uint256 safeTxGas, uint256 baseGas, uint256 gasPrice, address gasToken, address refundReceiver, bytes signatures)",
    "addOwnerWithThreshold(address owner, uint256 threshold)",
    "enableModule(address module)",
    "event ExecutionSuccess(bytes32 indexed txHash, uint256 payment)",
    "event ExecutionFailure(bytes32 indexed txHash, uint256 payment)",
    "event AddedOwner(address indexed owner)",
    "event RemovedOwner(address indexed owner)",
    "event EnabledModule(address indexed module)",
    "event DisabledModule(address indexed module)",
];

const CONTRACTS: Artifacts = Artifacts {
    package: Package {
        name: "@safe-global/safe-contracts",
        version: "1.4.1",
        sha512: "fP1jewywSwsIniM04NsqPyVRFKPMAuirC3ftA/TA4X3Zc5EnwQp/UCJUU2PL/37/z/jMo8UUaJ+pnFNWmMU7dQ==",
        keep: &["build/artifacts/contracts/"],
    },
    folder: "build/artifacts/contracts",
    form: Form::BySource,
};

const REPLICA: ReplicaPart = ReplicaPart {
    title: "Safe",
    versions: &[1, 2],
    is_optional: true,
    packages: &[&CONTRACTS],
    source: None,
    deploy,
    add_liquidity: |_| Ok(()),
};

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    let contracts = [
        ("Safe", address!("0x41675C099F32341bf84BFc5382aF534df5C7461a")),
        ("SafeL2", SAFE_SINGLETON),
        ("proxies/SafeProxyFactory", SAFE_FACTORY),
        ("handler/CompatibilityFallbackHandler", SAFE_FALLBACK_HANDLER),
        ("libraries/MultiSend", MULTI_SEND),
        ("libraries/MultiSendCallOnly", MULTI_SEND_CALL_ONLY),
        ("libraries/SignMessageLib", address!("0xd53cd0aB83D845Ac265BE939c57F53AD838012c9")),
        ("libraries/CreateCall", address!("0x9b35Af71d77eaf8d7e40252370304687390A1A52")),
        ("accessors/SimulateTxAccessor", address!("0x3d4BA2E0884aa488718476ca2FB8Efc291A46199")),
    ];
    contracts.into_iter().try_for_each(|(contract, at)| builder.deploy(at, &CONTRACTS, contract, ()))
}

pub(crate) fn plugin() -> Plugin {
    Plugin::new(SafeAdapter).with_replica(&[REPLICA])
}

struct SafeAdapter;

impl Adapter for SafeAdapter {
    fn name(&self) -> &str {
        NAME
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(None)
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![abi::of_signatures(SIGNATURES)]
    }
}
