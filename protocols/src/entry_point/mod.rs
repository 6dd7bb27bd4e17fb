//! The entry points of ERC-4337, whose calls and logs are decoded. They hold nothing that is valued.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{Adapter, CatalogRequest, Protocol, Token, abi};

use crate::Plugin;

const SIGNATURES: &[&str] = &[
    "handleOps((address,uint256,bytes,bytes,uint256,uint256,uint256,uint256,uint256,bytes,bytes)[] operations, address beneficiary)",
    "handleOps((address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)[] operations, address beneficiary)",
    "depositTo(address account)",
    "event BeforeExecution()",
    "event UserOperationEvent(bytes32 indexed userOpHash, address indexed sender, address indexed paymaster, uint256 nonce, bool success, uint256 actualGasCost, uint256 actualGasUsed)",
    "event UserOperationRevertReason(bytes32 indexed userOpHash, address indexed sender, uint256 nonce, bytes revertReason)",
    "event AccountDeployed(bytes32 indexed userOpHash, address indexed sender, address factory, address paymaster)",
    "event Deposited(address indexed account, uint256 totalDeposit)",
    "error FailedOp(uint256 index, string reason)",
];

pub(crate) fn plugin() -> Plugin {
    Plugin::new(EntryPointAdapter)
}

struct EntryPointAdapter;

impl Adapter for EntryPointAdapter {
    fn name(&self) -> &str {
        "entry-point"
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
