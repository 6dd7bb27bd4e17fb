//! One pair, as the market trades in it.

use alloy_primitives::{Address, U256};
use alloy_sol_types::sol;
use gauntlet::protocol::{MARKET, Move, Pool, PoolId, Sale, SqrtPrice, Stake, abi};
use gauntlet::{Chain, ChainError, Name, Token, View};

sol! {
    #[sol(abi)]
    interface IPair {
        function first() external view returns (address);
        function second() external view returns (address);
        function totalShares() external view returns (uint256);
        function sharesOf(address owner) external view returns (uint256);
        function pairReserves() external view returns (uint256 ofFirst, uint256 ofSecond);
        function swap(bool sellsFirst, uint256 amountIn, uint256 minOut) external;
        function join(uint256 firstIn) external;
        function leave(uint256 shares) external;

        event Swapped(address indexed trader, bool sellsFirst, uint256 amountIn, uint256 amountOut);
        event Joined(address indexed owner, uint256 firstIn, uint256 secondIn);
        event Left(address indexed owner, uint256 firstOut, uint256 secondOut);

        error TooLittleOut(uint256 amountOut);
    }
}

const FEE_PPM: u32 = 3_000;

#[derive(Clone)]
pub(crate) struct Pair {
    pub address: Address,
    /// Its name under the scenario's `[contracts]`.
    pub contract: Name,
    pub name: Name,
    pub tokens: [Token; 2],
}

impl Pair {
    pub fn reserves(&self, chain: &mut dyn View) -> Result<[U256; 2], ChainError> {
        let reserves = abi::view(chain, self.address, &IPair::pairReservesCall {})?;
        Ok([reserves.ofFirst, reserves.ofSecond])
    }
}

impl Pool for Pair {
    fn id(&self) -> PoolId {
        PoolId::Contract(self.address)
    }

    fn name(&self) -> &Name {
        &self.name
    }

    fn tokens(&self) -> [&Token; 2] {
        self.tokens.each_ref()
    }

    fn fee_ppm(&self) -> u32 {
        FEE_PPM
    }

    fn current_price(&self, chain: &mut dyn View) -> Result<SqrtPrice, ChainError> {
        let [first, second] = self.reserves(chain)?.map(f64::from);
        Ok(SqrtPrice::from_raw(if first > 0.0 { second / first } else { 0.0 }))
    }

    fn depth(&self, chain: &mut dyn View) -> Result<u128, ChainError> {
        let [first, second] = self.reserves(chain)?.map(f64::from);
        Ok((first * second).sqrt() as u128)
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError> {
        let shares = abi::view(chain, self.address, &IPair::sharesOfCall { owner })?;
        Ok(Vec::from_iter((!shares.is_zero()).then(|| Stake::everywhere(self.name.clone()))))
    }

    fn move_to(&self, chain: &mut dyn Chain, target: SqrtPrice) -> Result<Move, ChainError> {
        let reserves = self.reserves(chain)?.map(f64::from);
        if reserves.contains(&0.0) {
            return Ok(Move { legs: Vec::new(), obstacle: Some("it is empty".to_owned()) });
        }
        // By what factor the price must fall, as the side that is sold sees it.
        let fall = reserves[1] / reserves[0] / target.to_raw();
        let (side, fall) = if fall > 1.0 { (0, fall) } else { (1, 1.0 / fall) };
        // Selling the share `x` of a reserve divides the price by (1 + x)(1 + kept x), since the fee stays in the pair.
        let kept = 1.0 - f64::from(FEE_PPM) / 1e6;
        let share = (((1.0 - kept) * (1.0 - kept) + 4.0 * kept * fall).sqrt() - (1.0 + kept)) / (2.0 * kept);
        let amount = U256::saturating_from((share * reserves[side]).max(0.0).floor());
        let Sale { legs, refused, .. } = self.sell(chain, self.tokens[side].address, amount)?;
        Ok(Move { legs, obstacle: refused.map(|_| "the market's swap reverted".to_owned()) })
    }

    fn sell(&self, chain: &mut dyn Chain, token: Address, amount: U256) -> Result<Sale, ChainError> {
        let sells_first = token == self.tokens[0].address;
        let swap = IPair::swapCall { sellsFirst: sells_first, amountIn: amount, minOut: U256::ZERO };
        let receipt = chain.send_as(abi::call(MARKET, self.address, &swap))?;
        Ok(if receipt.succeeded() {
            Sale { legs: vec![receipt], refused: None, unsold: U256::ZERO }
        } else {
            Sale { legs: Vec::new(), refused: Some(receipt), unsold: amount }
        })
    }
}
