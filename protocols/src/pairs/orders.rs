//! The calls to a pair's router.

use alloy_primitives::U256;
use alloy_sol_types::SolCall;
use gauntlet_gate::{Refusal, Wallet};
use gauntlet_model::Percent;

use super::interfaces::{IAerodrome, IV2};
use super::{Dialect, Pair};
use crate::exchange::{Deposit, Order, Trade};

/// Each hop, of which there is one at least, is the side of a pair that is paid in, and that pair. These functions of
/// the routers hold the minimum to what arrives, and so serve for tokens that keep a share of each transfer too.
pub(crate) fn swap(hops: &[(usize, &Pair)], Trade { owner, amount, min_out }: Trade) -> Order {
    let (first_side, first) = hops[0];
    let bought = hops.iter().map(|(side, pair)| pair.tokens[1 - side].address);
    let data = match first.deployment.dialect {
        Dialect::Uniswap { .. } => IV2::swapExactTokensForTokensSupportingFeeOnTransferTokensCall {
            amountIn: amount,
            amountOutMin: min_out,
            path: [first.tokens[first_side].address].into_iter().chain(bought).collect(),
            to: owner,
            deadline: U256::MAX,
        }
        .abi_encode(),
        Dialect::Aerodrome => {
            let route = |(side, pair): &(usize, &Pair)| IAerodrome::Route {
                from: pair.tokens[*side].address,
                to: pair.tokens[1 - side].address,
                stable: pair.is_stable(),
                factory: pair.deployment.factory,
            };
            IAerodrome::swapExactTokensForTokensSupportingFeeOnTransferTokensCall {
                amountIn: amount,
                amountOutMin: min_out,
                routes: hops.iter().map(route).collect(),
                to: owner,
                deadline: U256::MAX,
            }
            .abi_encode()
        }
    };
    Order::new(first.router(), data)
}

impl Pair {
    pub fn add(&self, deposit: &Deposit) -> Order {
        let [first, second] = self.tokens.each_ref().map(|token| token.address);
        let ([desired0, desired1], [least0, least1]) = (deposit.desired, deposit.least());
        let (to, deadline) = (deposit.owner, U256::MAX);
        let data = match self.deployment.dialect {
            Dialect::Uniswap { .. } => {
                IV2::addLiquidityCall::new((first, second, desired0, desired1, least0, least1, to, deadline))
                    .abi_encode()
            }
            Dialect::Aerodrome => {
                let args =
                    (first, second, self.is_stable(), desired0, desired1, least0, least1, to, deadline);
                IAerodrome::addLiquidityCall::new(args).abi_encode()
            }
        };
        Order::new(self.router(), data).taking(deposit.desired)
    }

    /// Takes a share of the wallet's liquidity out, and claims its fees.
    pub fn take(&self, wallet: &mut Wallet, share: Percent) -> Result<(), Refusal> {
        let to = wallet.address();
        if self.claimable(wallet.view(), to)? != [U256::ZERO; 2] {
            wallet.send(self.address(), &IAerodrome::claimFeesCall {})?;
        }
        let shares = share.of(wallet.balance(&self.shares)?);
        if shares.is_zero() {
            return Ok(());
        }
        let [first, second] = self.tokens.each_ref().map(|token| token.address);
        let (least, deadline) = (U256::ZERO, U256::MAX);
        let data = match self.deployment.dialect {
            Dialect::Uniswap { .. } => {
                IV2::removeLiquidityCall::new((first, second, shares, least, least, to, deadline))
                    .abi_encode()
            }
            Dialect::Aerodrome => {
                let args = (first, second, self.is_stable(), shares, least, least, to, deadline);
                IAerodrome::removeLiquidityCall::new(args).abi_encode()
            }
        };
        let order = Order::new(self.router(), data);
        wallet
            .paying(&self.shares, order.to, shares, |wallet| order.send(wallet, U256::ZERO).map(drop))
            .map(drop)
    }
}
