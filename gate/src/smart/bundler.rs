//! Sending one user operation in a bundle of its own.
//!
//! Gas comes out of the agent's allowance, as for any transaction. So the deposit that an EntryPoint asks for is only lent
//! for the length of the bundle, and the agent is charged the operation's cost, or the bundle's if that is more.

use alloy_primitives::{Address, B256, Bytes, I256, U256, address, bytes, keccak256};
use alloy_sol_types::{SolError, SolValue};
use gauntlet_chain::{Call, Chain, ChainError, Output, Receipt, Signer, Transaction};
use gauntlet_defi::{Decoder, abi, no_contract, signed};
use gauntlet_model::Problem;

use super::{EntryPoint, IEntryPoint, UserOperation};
use crate::{GAS_ALLOWANCE, Refusal};

/// It sponsors any operation.
pub const PAYMASTER: Address = address!("0x00000000000000000000000000000000006a4337");
/// `mstore(0, 0x40) return(0, 0x60)`: an empty context, and no objection.
const PAYMASTER_CODE: Bytes = bytes!("604060005260606000f3");
/// What any transaction costs. No real bundler takes an operation that would not repay even that.
const LEAST_PRE_VERIFICATION_GAS: u64 = 21_000;

/// 0.05 ETH: how far an operation's gas may go beyond the account's own ETH. More is no ordinary fee.
const MAX_UNFUNDED: U256 = alloy_primitives::uint!(50_000_000_000_000_000_U256);

pub fn bundler_of(agent: &str) -> Signer {
    Signer::named(&format!("{agent}/bundler"))
}

/// An operation that is ready to be sent.
pub(crate) struct Bundle {
    pub transaction: Transaction,
    entry_point: Address,
    /// The slot of the deposit that was lent to, and how much.
    loan: Option<(U256, U256)>,
}

fn add_ether(chain: &mut dyn Chain, account: Address, amount: I256) -> Result<(), ChainError> {
    let balance = chain.account(account)?.balance;
    chain.set_balance(account, balance.wrapping_add(amount.into_raw()))
}

impl Bundle {
    pub fn ready(
        chain: &mut dyn Chain,
        bundler: &Signer,
        entry_point: EntryPoint,
        operation: &UserOperation,
        own_ether: U256,
    ) -> Result<Self, Refusal> {
        let (base_fee, prefund) = (chain.block().base_fee, operation.prefund(entry_point));
        let fault = if !chain.has_code(entry_point.address)? {
            Some(no_contract(chain.head(), entry_point.address).help("give the agent an `account`"))
        } else if operation.max_fee_per_gas.unwrap_or_default() < base_fee {
            Some(Problem::new(format!("maxFeePerGas is less than the block's base fee of {base_fee} wei")))
        } else if operation.pre_verification_gas.unwrap_or_default() < LEAST_PRE_VERIFICATION_GAS {
            Some(Problem::new("preVerificationGas is too low; ask eth_estimateUserOperationGas"))
        } else {
            (prefund > own_ether.min(GAS_ALLOWANCE / U256::from(10)) + MAX_UNFUNDED).then(|| {
                let prefund = gauntlet_model::format_units(prefund, 18);
                Problem::new(format!(
                    "AA21 didn't pay prefund: its gas could cost {prefund} ETH, which the account lacks"
                ))
            })
        };
        fault.map_or(Ok(()), Err)?;

        let payer = match operation.paymaster() {
            None => Some(operation.sender),
            Some(PAYMASTER) => chain.set_code(PAYMASTER, PAYMASTER_CODE).map(|()| Some(PAYMASTER))?,
            // Another has its own deposit.
            Some(_) => None,
        };
        let loan = payer.map(|payer| (keccak256((payer, U256::ZERO).abi_encode()).into(), prefund));
        chain.set_balance(bundler.address(), GAS_ALLOWANCE)?;
        let call = Call::new(
            bundler.address(),
            entry_point.address,
            operation.handle_ops(entry_point, bundler.address()),
        );
        let transaction =
            bundler.sign_delegating(chain, call, Vec::from_iter(operation.authorization.clone()))?;
        let bundle = Self { transaction, entry_point: entry_point.address, loan };
        bundle.lend(chain, signed(prefund))?;
        Ok(bundle)
    }

    fn lend(&self, chain: &mut dyn Chain, amount: I256) -> Result<(), ChainError> {
        let Some((slot, _)) = self.loan else { return Ok(()) };
        let deposit = chain.storage(self.entry_point, slot)?;
        chain.set_storage(self.entry_point, slot, deposit.wrapping_add(amount.into_raw()))?;
        add_ether(chain, self.entry_point, amount)
    }

    /// Takes the loan back, and makes the bundle's receipt that of the operation. Gives its hash.
    pub fn settle(
        &self,
        chain: &mut dyn Chain,
        receipt: &mut Receipt,
        decoder: &Decoder,
    ) -> Result<B256, Refusal> {
        let own_logs = || receipt.logs.iter().rev().filter(|log| log.address == self.entry_point);
        let Some(ran) = own_logs().find_map(abi::event::<IEntryPoint::UserOperationEvent>) else {
            return Err(Problem::new(refusal(&receipt.output, decoder)).into());
        };
        if !ran.success {
            let reason = own_logs().find_map(abi::event::<IEntryPoint::UserOperationRevertReason>);
            receipt.output = Output::Reverted(reason.map(|reason| reason.revertReason).unwrap_or_default());
        }
        if self.loan.is_some() {
            receipt.fees.l2 += ran.actualGasCost.saturating_sub(receipt.fees.total());
            chain.show_last_as(&self.transaction, receipt.fees);
        }
        let cost = signed(ran.actualGasCost);
        self.lend(chain, cost - signed(self.loan.map_or(U256::ZERO, |(_, lent)| lent)))?;
        // What the EntryPoint paid the bundler was never the agent's.
        let bundler = self.transaction.call().from;
        receipt.eth_moved.retain_mut(|(account, moved)| {
            if *account == self.entry_point {
                *moved += cost;
            } else if *account == bundler {
                *moved -= cost;
            }
            !moved.is_zero()
        });
        Ok(ran.userOpHash)
    }
}

/// Clients know the EntryPoint's refusals by its own words, such as `AA24 signature error`.
fn refusal(output: &Output, decoder: &Decoder) -> String {
    let data = if let Output::Reverted(data) = output { &data[..] } else { &[] };
    if let Ok(failed) = IEntryPoint::FailedOpWithRevert::abi_decode(data) {
        return format!("{}: {}", failed.reason, decoder.explain(&Output::Reverted(failed.inner)));
    }
    IEntryPoint::FailedOp::abi_decode(data).map_or_else(|_| decoder.explain(output), |failed| failed.reason)
}
