//! Others' volume, paid to a pool's liquidity as fees.

use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::record::Name;

/// What others traded in a part of a step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Traffic {
    /// The lowest and highest raw price meanwhile. It was as often at one place between them as at another.
    pub prices: [f64; 2],
    /// The raw amount of each token that was sold to the pool.
    pub paid_in: [f64; 2],
    /// The liquidity that others had where each token was sold, if that is known apart from the pool's own state.
    pub others: Option<[f64; 2]>,
}

impl Traffic {
    pub fn new(prices: [f64; 2], paid_in: [f64; 2]) -> Self {
        Self { prices, paid_in, others: None }
    }
}

/// An account's liquidity in a pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stake {
    /// As its holdings have it.
    pub position: Name,
    /// The raw prices between which it earns.
    pub prices: [f64; 2],
    /// In the unit of [`Pool::depth`](crate::Pool::depth). It is needed only of a pool with a [`FeeBook`].
    pub liquidity: f64,
}

impl Stake {
    /// One that earns at every price.
    pub fn everywhere(position: Name) -> Self {
        Self { position, prices: [0.0, f64::INFINITY], liquidity: 0.0 }
    }

    pub fn between(position: Name, prices: [f64; 2], liquidity: f64) -> Self {
        Self { position, prices, liquidity }
    }

    /// The share of the time that it earned, of a price that was spread evenly between two.
    pub fn share_of(&self, [low, high]: [f64; 2]) -> f64 {
        let [lower, upper] = self.prices;
        if high <= low {
            return f64::from(u8::from((lower..upper).contains(&low)));
        }
        (libm::log(high.min(upper) / low.max(lower)) / libm::log(high / low)).max(0.0)
    }
}

/// Takes a pool to its new price.
pub type Arbitrage<'a> = &'a mut dyn FnMut(&mut dyn Chain) -> Result<(), ChainError>;

/// A pool's own accounts of what each unit of its liquidity has earned.
pub trait FeeBook: Send + Sync {
    /// Runs `arbitrage`, which may take the pool as far as the raw price `towards`, and leaves its liquidity with the
    /// fees of the `traffic` in place of that swap's. `stakes` are those of the episode's agents. Returns why the pool
    /// could not be given the tokens, if so; no fee has then been changed.
    fn pay(
        &self,
        chain: &mut dyn Chain,
        traffic: &[Traffic],
        stakes: &[Stake],
        towards: f64,
        arbitrage: Arbitrage,
    ) -> Result<Option<String>, ChainError>;

    /// Whether it holds for the rest of the episode, and need not be asked for again.
    fn is_lasting(&self) -> bool {
        true
    }
}
