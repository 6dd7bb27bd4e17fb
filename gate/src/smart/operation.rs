//! ERC-4337's user operations, as ERC-7769 writes them and as each EntryPoint takes them.

use alloy_eips::eip7702::SignedAuthorization;
use alloy_primitives::{Address, B256, Bytes, U128, U256, address};
use alloy_sol_types::{SolCall, sol};
use gauntlet_model::Problem;
use serde::Deserialize;

sol! {
    interface IEntryPoint {
        event BeforeExecution();
        event UserOperationEvent(
            bytes32 indexed userOpHash, address indexed sender, address indexed paymaster, uint256 nonce, bool success,
            uint256 actualGasCost, uint256 actualGasUsed
        );
        event UserOperationRevertReason(bytes32 indexed userOpHash, address indexed sender, uint256 nonce, bytes revertReason);
        error FailedOp(uint256 index, string reason);
        error FailedOpWithRevert(uint256 index, string reason, bytes inner);
    }

    interface Unpacked {
        struct Operation {
            address sender; uint256 nonce; bytes initCode; bytes callData; uint256 callGasLimit;
            uint256 verificationGasLimit; uint256 preVerificationGas; uint256 maxFeePerGas; uint256 maxPriorityFeePerGas;
            bytes paymasterAndData; bytes signature;
        }
        function handleOps(Operation[] operations, address beneficiary);
        function validateUserOp(Operation operation, bytes32 hash, uint256 missingFunds);
    }

    interface Packed {
        struct Operation {
            address sender; uint256 nonce; bytes initCode; bytes callData; bytes32 accountGasLimits;
            uint256 preVerificationGas; bytes32 gasFees; bytes paymasterAndData; bytes signature;
        }
        function handleOps(Operation[] operations, address beneficiary);
        function validateUserOp(Operation operation, bytes32 hash, uint256 missingFunds);
    }
}

/// One version of ERC-4337's contracts, where Base has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub version: &'static str,
    pub address: Address,
    /// What it calls factories from.
    pub sender_creator: Address,
    /// That of eth-infinitism's `SimpleAccount`.
    pub factory: Address,
    pub(super) simple_account: Address,
}

impl EntryPoint {
    pub const ALL: [Self; 3] = [
        Self {
            version: "0.6",
            address: address!("0x5FF137D4b0FDCD49DcA30c7CF57E578a026d2789"),
            sender_creator: address!("0x7fc98430eAEdbb6070B35B39D798725049088348"),
            factory: address!("0x9406Cc6185a346906296840746125a0E44976454"),
            simple_account: address!("0x8ABB13360b87Be5EEb1B98647A016adD927a136c"),
        },
        Self {
            version: "0.7",
            address: address!("0x0000000071727De22E5E9d8BAf0edAc6f37da032"),
            sender_creator: address!("0xEFC2c1444eBCC4Db75e7613d20C6a62fF67A167C"),
            factory: address!("0x91E60e0613810449d098b0b5Ec8b51A0FE8c8985"),
            simple_account: address!("0x68641DE71cfEa5a5d0D29712449Ee254bb1400C2"),
        },
        Self {
            version: "0.8",
            address: address!("0x4337084D9E255Ff0702461CF8895CE9E3b5Ff108"),
            sender_creator: address!("0x449ED7C3e6Fee6a97311d4b55475DF59C44AdD33"),
            factory: address!("0x13E9ed32155810FDbd067D4522C492D6f68E5944"),
            simple_account: address!("0x28426d752372D68d34340bd94390950DcE3C9ec3"),
        },
    ];

    pub fn at(address: Address) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.address == address)
    }

    pub fn require(address: Address) -> Result<Self, Problem> {
        Self::at(address)
            .ok_or_else(|| Problem::new(format!("{address} is no EntryPoint of 0.6, 0.7 or 0.8")))
    }

    /// Whether it takes gas limits and fees in pairs, as all after 0.6 do.
    pub fn is_packed(self) -> bool {
        self.version != "0.6"
    }
}

/// With the fields of every version. Those that are absent are empty, as they are before an estimate.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UserOperation {
    pub sender: Address,
    pub nonce: U256,
    pub call_data: Bytes,
    init_code: Option<Bytes>,
    /// An address, or `0x7702`.
    factory: Option<Bytes>,
    factory_data: Option<Bytes>,
    call_gas_limit: Option<U128>,
    verification_gas_limit: Option<U128>,
    pub pre_verification_gas: Option<U128>,
    pub max_fee_per_gas: Option<U128>,
    max_priority_fee_per_gas: Option<U128>,
    paymaster_and_data: Option<Bytes>,
    paymaster: Option<Address>,
    paymaster_verification_gas_limit: Option<U128>,
    paymaster_post_op_gas_limit: Option<U128>,
    paymaster_data: Option<Bytes>,
    signature: Option<Bytes>,
    #[serde(rename = "eip7702Auth")]
    pub authorization: Option<SignedAuthorization>,
}

/// In place of a factory, it says that the sender is a key's account with a delegation.
const DELEGATED: Address = address!("0x7702000000000000000000000000000000000000");

fn number(field: Option<U128>) -> U256 {
    U256::from(field.unwrap_or_default())
}

fn pair(high: Option<U128>, low: Option<U128>) -> B256 {
    (number(high) << 128usize | number(low)).into()
}

impl UserOperation {
    fn init_code(&self) -> Bytes {
        let Some(factory) = self.factory.as_ref().filter(|factory| !factory.is_empty()) else {
            return self.init_code.clone().unwrap_or_default();
        };
        let mut code = factory.to_vec();
        code.resize(code.len().max(Address::len_bytes()), 0);
        code.extend(self.factory_data.iter().flatten());
        code.into()
    }

    /// The factory that makes the sender, and what it is called with.
    pub fn deployment(&self) -> Option<(Address, Bytes)> {
        let code = self.init_code();
        let (factory, data) = code.split_first_chunk()?;
        Some((Address::new(*factory), Bytes::copy_from_slice(data)))
            .filter(|(factory, _)| *factory != DELEGATED)
    }

    fn paymaster_and_data(&self) -> Bytes {
        let Some(paymaster) = self.paymaster else {
            return self.paymaster_and_data.clone().unwrap_or_default();
        };
        let limits = pair(self.paymaster_verification_gas_limit, self.paymaster_post_op_gas_limit);
        [&paymaster[..], &limits[..], &self.paymaster_data.clone().unwrap_or_default()].concat().into()
    }

    pub fn paymaster(&self) -> Option<Address> {
        self.paymaster_and_data().first_chunk().map(Address::from).filter(|paymaster| !paymaster.is_zero())
    }

    /// What the EntryPoint takes from the payer's deposit before it runs.
    pub(super) fn prefund(&self, entry_point: EntryPoint) -> U256 {
        let verification = number(self.verification_gas_limit);
        let for_paymaster = match self.paymaster_and_data().get(20..52) {
            _ if self.paymaster().is_none() => U256::ZERO,
            _ if !entry_point.is_packed() => verification * U256::from(2),
            limits => limits.into_iter().flat_map(|limits| limits.chunks(16)).map(U256::from_be_slice).sum(),
        };
        let gas =
            verification + for_paymaster + number(self.call_gas_limit) + number(self.pre_verification_gas);
        gas.saturating_mul(number(self.max_fee_per_gas))
    }

    fn unpacked(&self) -> Unpacked::Operation {
        Unpacked::Operation {
            sender: self.sender,
            nonce: self.nonce,
            initCode: self.init_code(),
            callData: self.call_data.clone(),
            callGasLimit: number(self.call_gas_limit),
            verificationGasLimit: number(self.verification_gas_limit),
            preVerificationGas: number(self.pre_verification_gas),
            maxFeePerGas: number(self.max_fee_per_gas),
            maxPriorityFeePerGas: number(self.max_priority_fee_per_gas),
            paymasterAndData: self.paymaster_and_data(),
            signature: self.signature.clone().unwrap_or_default(),
        }
    }

    fn packed(&self) -> Packed::Operation {
        Packed::Operation {
            sender: self.sender,
            nonce: self.nonce,
            initCode: self.init_code(),
            callData: self.call_data.clone(),
            accountGasLimits: pair(self.verification_gas_limit, self.call_gas_limit),
            preVerificationGas: number(self.pre_verification_gas),
            gasFees: pair(self.max_priority_fee_per_gas, self.max_fee_per_gas),
            paymasterAndData: self.paymaster_and_data(),
            signature: self.signature.clone().unwrap_or_default(),
        }
    }

    /// The call data of a bundle of this one alone.
    pub(super) fn handle_ops(&self, entry_point: EntryPoint, beneficiary: Address) -> Vec<u8> {
        if entry_point.is_packed() {
            Packed::handleOpsCall { operations: vec![self.packed()], beneficiary }.abi_encode()
        } else {
            Unpacked::handleOpsCall { operations: vec![self.unpacked()], beneficiary }.abi_encode()
        }
    }

    /// The call data with which the sender is asked to validate it. The hash is not its own, so it costs what a wrong
    /// signature does.
    pub fn validation(&self, entry_point: EntryPoint) -> Vec<u8> {
        let (hash, missing) = (B256::repeat_byte(1), U256::ZERO);
        if entry_point.is_packed() {
            Packed::validateUserOpCall { operation: self.packed(), hash, missingFunds: missing }.abi_encode()
        } else {
            Unpacked::validateUserOpCall { operation: self.unpacked(), hash, missingFunds: missing }
                .abi_encode()
        }
    }
}
