//! What `FlashRunner.sol` is told to do.

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Bytes, U256, address};
use alloy_sol_types::{SolCall, SolValue, sol};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::{ETH, IErc20, IWeth, WETH};

use crate::exchange::{Route, Trade};
use crate::own_code;
use crate::permit2::{self, PERMIT2};

pub(crate) const RUNNER: Address = address!("0x00000000000000000000000000000000006a000a");
/// In a call to [`Steps::with_all`], it stands for the runner's balance.
pub(crate) const BALANCE: U256 = U256::from_be_bytes([0xba; 32]);

sol! {
    struct Step { address to; bytes data; bool sendsEther; address token; uint256 offset; }

    #[sol(abi)]
    interface IRunner {
        function run(Step[] steps);
    }
}

pub(crate) fn abi() -> JsonAbi {
    IRunner::abi::contract()
}

pub(crate) fn install_runner(chain: &mut dyn Chain) -> Result<(), ChainError> {
    chain.set_code(RUNNER, own_code(include_str!("FlashRunner.hex"))?)
}

#[derive(Default)]
pub(crate) struct Steps(Vec<Step>);

impl Steps {
    fn push(mut self, to: Address, data: impl Into<Bytes>, sends_ether: bool) -> Self {
        self.0.push(Step {
            to,
            data: data.into(),
            sendsEther: sends_ether,
            token: Address::ZERO,
            offset: U256::ZERO,
        });
        self
    }

    pub fn call(self, to: Address, function: &impl SolCall) -> Self {
        self.push(to, function.abi_encode(), false)
    }

    /// A call that has [`BALANCE`] among its arguments. It is left out if the runner has none of `token`.
    pub fn with_all(mut self, token: Address, to: Address, function: &impl SolCall) -> Self {
        let data = function.abi_encode();
        let word =
            data[4..].chunks(32).position(|word| word == BALANCE.to_be_bytes::<32>()).unwrap_or_default();
        self.0.push(Step {
            to,
            data: data.into(),
            sendsEther: false,
            token,
            offset: U256::from(4 + 32 * word),
        });
        self
    }

    /// From zero, since some tokens will change no other allowance.
    pub fn approve(self, token: Address, spender: Address, value: U256) -> Self {
        self.call(token, &IErc20::approveCall { spender, value: U256::ZERO })
            .call(token, &IErc20::approveCall { spender, value })
    }

    /// Sells an exact amount of one ERC-20 for another.
    pub fn swap(mut self, route: &Route, amount: U256, min_out: U256) -> Self {
        let order = route.swap(Trade { owner: RUNNER, amount, min_out });
        let [sold, bought] = route.ends().map(|token| token.address);
        self = match sold {
            ETH => self.call(WETH, &IWeth::withdrawCall { wad: amount }),
            _ if order.through_permit2 => {
                self.approve(sold, PERMIT2, amount).call(PERMIT2, &permit2::approval(sold, order.to, amount))
            }
            _ => self.approve(sold, order.to, amount),
        };
        self = self.push(order.to, order.data, sold == ETH);
        if [sold, bought].contains(&ETH) {
            self.push(WETH, IWeth::depositCall {}.abi_encode(), true)
        } else {
            self
        }
    }

    /// Sends `to` all that the runner has of these tokens.
    pub fn sweep(self, tokens: [Address; 2], to: Address) -> Self {
        tokens.into_iter().fold(self, |steps, token| {
            steps.with_all(token, token, &IErc20::transferCall { to, value: BALANCE })
        })
    }

    /// As the data of a flash loan.
    pub fn encoded(self) -> Bytes {
        self.0.abi_encode().into()
    }

    pub fn run(self) -> IRunner::runCall {
        IRunner::runCall { steps: self.0 }
    }
}
