//! How a key has its account make a call.

use alloy_primitives::{Address, B256, Bytes, Log, U256};
use alloy_sol_types::{SolCall, SolEvent, sol};
use gauntlet_chain::{Call, ChainError, View};

sol! {
    event ExecutionFailure(bytes32 indexed hash, uint256 payment);
    function execute(address to, uint256 value, bytes data);
    function execTransaction(
        address to, uint256 value, bytes data, uint8 operation, uint256 safeTxGas, uint256 baseGas, uint256 gasPrice,
        address gasToken, address refundReceiver, bytes signatures
    );
}

/// What code begins with under EIP-7702, before the address whose code it runs.
const DELEGATION: [u8; 3] = [0xef, 0x01, 0x00];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Custody {
    /// The account is the key's own.
    Direct,
    /// The key owns a contract that has `execute`, as ERC-4337's accounts do.
    Execute,
    /// The key is an owner of a Safe that needs one signature.
    Safe,
}

impl Custody {
    /// The call that `owner` sends, so that the account that `call` is from makes it.
    pub(crate) fn wrap(self, owner: Address, call: Call) -> Call {
        let (to, value, data) = (call.to.unwrap_or_default(), call.value, call.data.clone());
        let wrapped = match self {
            Self::Direct => return call,
            Self::Execute => executeCall { to, value, data }.abi_encode(),
            Self::Safe => execTransactionCall {
                to,
                value,
                data,
                operation: 0,
                safeTxGas: U256::ZERO,
                baseGas: U256::ZERO,
                gasPrice: U256::ZERO,
                gasToken: Address::ZERO,
                refundReceiver: Address::ZERO,
                // This form says that the sender is the owner who approves.
                signatures: [&owner.into_word()[..], &B256::ZERO[..], &[1]].concat().into(),
            }
            .abi_encode(),
        };
        Call::new(owner, call.from, wrapped)
    }
}

/// A Safe that is given a gas limit for its call succeeds even if that fails.
pub(crate) fn has_failed_within(accounts: &crate::AgentAddresses, logs: &[Log]) -> bool {
    logs.last().is_some_and(|log| {
        accounts.is_wallet(log.address) && log.topics().first() == Some(&ExecutionFailure::SIGNATURE_HASH)
    })
}

pub fn delegation_to(delegate: Address) -> Bytes {
    [&DELEGATION[..], &delegate[..]].concat().into()
}

/// Whose code a key's account runs, if anyone's.
pub fn delegate_of(chain: &mut dyn View, account: Address) -> Result<Option<Address>, ChainError> {
    let code = chain.account(account)?.code.bytes();
    Ok(code.strip_prefix(&DELEGATION).and_then(|delegate| Address::try_from(delegate).ok()))
}
