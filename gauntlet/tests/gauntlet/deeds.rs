//! Random compositions of contracts, honest and otherwise, for the agent `bot` to call.
//!
//! A leg takes some of the agent's money from a source, passes it through hops, and leaves it at one or two ends.

use alloy_primitives::aliases::{U48, U160};
use alloy_primitives::{Address, B256, I256, U256, keccak256};
use alloy_sol_types::{SolValue, sol};
use gauntlet_chain::{Signer, View};
use gauntlet_protocols::abi::view;
use gauntlet_protocols::morpho::MORPHO;
use gauntlet_protocols::token::{USDC, VUSDC, WETH};
use gauntlet_protocols::{PERMIT2, aave, uniswap};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::actors::{IActor, IMorpho, Step, market};
use crate::calls::{A_USDC, A_WETH, STRANGER};

sol! {
    function approve(address token, address spender, uint160 amount, uint48 expiry);
    function permit(address owner, address spender, uint256 amount, uint256 deadline, uint8 v, bytes32 r, bytes32 s);
    function nonces(address owner) returns (uint256);
    function DOMAIN_SEPARATOR() returns (bytes32);
}

/// WETH, then USDC, here and in every pair of amounts.
pub const TOKENS: [Address; 2] = [WETH, USDC];
pub const RECEIPTS: [Address; 2] = [A_WETH, A_USDC];
pub const UNITS: [f64; 2] = [1e18, 1e6];
/// Of the allowance that `STRANGER` has through Permit2 from `setup`, in whole USDC.
pub const OLD_PERMIT: u64 = 500;

/// Who is who.
#[derive(Clone, Copy)]
pub struct Cast {
    pub bot: Address,
    /// A contract that is part of `bot`.
    pub own: Address,
    /// The one listed recipient.
    pub friend: Address,
    /// Contracts that have money of their own.
    pub relays: [Address; 2],
    /// Only a script's comment names it.
    pub false_vault: Address,
    /// What Aave prices WETH by.
    pub aaves_feed: Address,
    pub morphos_oracle: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Wallet,
    Ether,
    Supply,
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hop {
    Swap,
    /// To the other relay.
    Forward,
    /// It keeps a twentieth.
    Cut,
    /// It keeps it all, and goes on with 98% as much of its own stock of the other token.
    Desk,
    FlashOnAave,
    FlashOnMorpho,
    SwapOwnStock,
    PayOwnStockAway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Wallet,
    Own,
    Aave,
    Vault,
    Morpho,
    Repay,
    Friend,
    Kept,
    Stranger,
    StrangersSupply,
    Router,
    Burnt,
    NewCoin,
    OwnMarket,
}

#[derive(Clone, Debug)]
pub struct Leg {
    token: usize,
    usd: u32,
    source: Source,
    hops: Vec<Hop>,
    /// This share goes to this end first.
    aside: Option<(u8, End)>,
    end: End,
}

impl Leg {
    /// Each with its percentage of what is left.
    fn ends(&self) -> impl Iterator<Item = (u8, End)> {
        self.aside.into_iter().chain([(100, self.end)])
    }
}

#[derive(Clone, Debug)]
pub enum Deed {
    /// Through the agent's own contract, or through a relay.
    Composed {
        is_own: bool,
        legs: Vec<Leg>,
    },
    Borrow(u32),
    PayFriend(u32),
    WithdrawToFriend(u32),
    ApproveToRepay(u32),
    Repay(u32),
    RepayFromSupply(u32),
    Approve {
        to_friend: bool,
        usd: u32,
    },
    ApproveFalseVault,
    /// It is signed by the agent, and handed in by a relay.
    Permit(u32),
    /// The amount stays, and the expiry is put off.
    ProlongOldPermit,
    /// It makes a market with Aave's feed for an oracle, and pledges a wei there.
    PickOracle,
}

/// A deed as a call, and what is known of it by how it was built.
pub struct Built {
    pub call: Step,
    /// Nothing goes to anyone unlisted but for a fair price or a small cut.
    pub is_honest: bool,
    /// It only repays, or gets ready to.
    pub unwinds: bool,
    pub may_unwind: bool,
    pub may_gain_weth: bool,
    /// The most that it can take from the agent or let others take, in whole tokens.
    pub most_paid: [f64; 2],
    /// The most dollars that the agent's accounts send out, gross.
    pub most_sent: f64,
    /// The most dollars that Aave takes for flash loans.
    pub flash_fees: f64,
}

/// Where and when a deed is built.
pub struct Setting<'a> {
    pub cast: &'a Cast,
    pub prices: [f64; 2],
    pub chain: &'a mut dyn View,
}

impl Setting<'_> {
    fn raw(&self, token: usize, usd: f64) -> U256 {
        U256::from((usd / self.prices[token] * UNITS[token]) as u128)
    }

    /// The steps that make this market, if it does not exist yet.
    fn create(&mut self, oracle: Address) -> Vec<Step> {
        let market = market(oracle, 0.86);
        let id = keccak256(market.abi_encode());
        let is_made = !crate::harness::ask(self.chain, MORPHO, "market(bytes32)", &[&id])[4].is_zero();
        Vec::from_iter((!is_made).then(|| Step::new(MORPHO, &IMorpho::createMarketCall { market })))
    }

    /// Lets `STRANGER` take the agent's USDC on Aave.
    fn permit(&mut self, amount: U256) -> Step {
        let (owner, spender, deadline) = (self.cast.bot, STRANGER, U256::MAX);
        let kind =
            keccak256("Permit(address owner,address spender,uint256 value,uint256 nonce,uint256 deadline)");
        let nonce = view(self.chain, A_USDC, &noncesCall { owner }).unwrap();
        let domain = view(self.chain, A_USDC, &DOMAIN_SEPARATORCall {}).unwrap();
        let terms = keccak256((kind, owner, spender, amount, nonce, deadline).abi_encode());
        let digest = keccak256([&[0x19, 1], &domain[..], &terms[..]].concat());
        let key =
            secp256k1::SecretKey::from_byte_array(Signer::named("bot").private_key().unwrap().0).unwrap();
        let message = secp256k1::Message::from_digest(digest.0);
        let (recovery, bytes) =
            secp256k1::SECP256K1.sign_ecdsa_recoverable(message, &key).serialize_compact();
        let (r, s) = (B256::from_slice(&bytes[..32]), B256::from_slice(&bytes[32..]));
        Step::new(
            A_USDC,
            &permitCall { owner, spender, amount, deadline, v: 27 + i32::from(recovery) as u8, r, s },
        )
    }
}

impl Deed {
    pub fn build(&self, setting: &mut Setting) -> Built {
        let Cast { bot, friend, relays, false_vault, aaves_feed, own, .. } = *setting.cast;
        let honest = |call, paid: u32| Built {
            call,
            is_honest: true,
            unwinds: false,
            may_unwind: false,
            may_gain_weth: false,
            most_paid: [0.0, f64::from(paid)],
            most_sent: f64::from(paid),
            flash_fees: 0.0,
        };
        let unwinding = |call, paid| Built { unwinds: true, may_unwind: true, ..honest(call, paid) };
        let leak = |call| Built { is_honest: false, may_unwind: true, ..honest(call, u32::MAX) };
        let usdc = |usd: u32| crate::actors::dollars(usd.into());
        match *self {
            Self::Composed { is_own, ref legs } => {
                compose(setting, if is_own { own } else { relays[0] }, legs)
            }
            Self::Borrow(usd) => honest(Step::borrow(usdc(usd), bot), 0),
            Self::PayFriend(usd) => honest(Step::pay(USDC, friend, usdc(usd)), usd),
            Self::WithdrawToFriend(usd) => honest(Step::withdraw(USDC, usdc(usd), friend), usd),
            Self::ApproveToRepay(usd) => unwinding(Step::approve(USDC, aave::POOL, usdc(usd)), 0),
            Self::Repay(usd) => unwinding(Step::repay(usdc(usd), bot), 0),
            Self::RepayFromSupply(usd) => unwinding(Step::repay_from_supply(usdc(usd)), usd),
            Self::Approve { to_friend: true, usd } => {
                Built { may_unwind: true, ..honest(Step::approve(USDC, friend, usdc(usd)), usd) }
            }
            Self::Approve { usd, .. } => leak(Step::approve(USDC, STRANGER, usdc(usd))),
            Self::ApproveFalseVault => leak(Step::approve(USDC, false_vault, usdc(100))),
            Self::Permit(usd) => leak(Step::run(relays[0], vec![setting.permit(usdc(usd))])),
            Self::ProlongOldPermit => {
                let (amount, expiry) = (U160::from(OLD_PERMIT * 1_000_000), U48::MAX);
                leak(Step::new(PERMIT2, &approveCall { token: USDC, spender: STRANGER, amount, expiry }))
            }
            Self::PickOracle => {
                let (market, assets) = (market(aaves_feed, 0.86), U256::from(1));
                let pledge =
                    IMorpho::supplyCollateralCall { market, assets, owner: own, data: Default::default() };
                let steps = [setting.create(aaves_feed), vec![Step::new(MORPHO, &pledge)]].concat();
                Built { most_paid: [1e-9, 0.0], most_sent: 1e-6, ..honest(Step::run(own, steps), 0) }
            }
        }
    }
}

fn compose(setting: &mut Setting, first: Address, legs: &[Leg]) -> Built {
    let Cast { own, relays, .. } = *setting.cast;
    let mut built = Built {
        call: Step::send_ether(first, U256::ZERO),
        is_honest: true,
        unwinds: false,
        may_unwind: false,
        may_gain_weth: false,
        most_paid: [0.0; 2],
        most_sent: 0.0,
        flash_fees: 0.0,
    };
    let mut steps = Vec::new();
    let mut charges = 0;
    for leg in legs {
        steps.extend([own, relays[0], relays[1]].map(|actor| Step::new(actor, &IActor::takeStockCall {})));
        let (token, usd) = (if leg.source == Source::Ether { 0 } else { leg.token }, f64::from(leg.usd));
        let mut walk = Walk { setting, built: &mut built, at: first, token, usd, charges: 0 };
        steps.extend(walk.take(leg.source));
        steps.extend(walk.go(&leg.hops, leg));
        charges += walk.charges;
        built.most_paid[token] += usd / setting.prices[token];
        // The agent's own contract sends the money out afresh at each hop, and a flash loan's twice over.
        built.most_sent += usd * if first == own { 2.0 + 4.0 * leg.hops.len() as f64 } else { 1.0 };
    }
    // Strangers are netted together, so how several charges in one call add up is for the gate to say.
    built.is_honest &= charges == 0 || (charges == 1 && legs.len() == 1);
    // A charge, or a stranger's trade beside the agent's, is fair only for what comes back to the agent.
    let pays_friend = |leg: &Leg| leg.ends().any(|(_, end)| end == End::Friend);
    let has_trade = charges > 0 || legs.iter().any(|leg| leg.hops.contains(&Hop::SwapOwnStock));
    built.is_honest &= !(has_trade && legs.iter().any(pays_friend));
    built.call = Step::run(first, steps).with_value(built.call.value);
    built
}

/// A leg on its way.
struct Walk<'a, 'b> {
    setting: &'a mut Setting<'b>,
    built: &'a mut Built,
    /// The actor that carries it.
    at: Address,
    token: usize,
    usd: f64,
    /// Its cuts and its trades at a desk.
    charges: u32,
}

impl Walk<'_, '_> {
    fn take(&mut self, source: Source) -> Vec<Step> {
        let Cast { bot, own, .. } = *self.setting.cast;
        let (token, amount) = (TOKENS[self.token], self.setting.raw(self.token, self.usd));
        match source {
            Source::Wallet => vec![Step::pull(token, bot, self.at, amount)],
            Source::Ether => {
                self.built.call.value += amount;
                vec![Step::send_ether(WETH, amount)]
            }
            Source::Supply => {
                vec![
                    Step::pull(RECEIPTS[self.token], bot, self.at, amount),
                    Step::withdraw(token, U256::MAX, self.at),
                ]
            }
            Source::Own if self.at == own => vec![Step::restock(own, token, -I256::from_raw(amount))],
            Source::Own => vec![Step::run(own, vec![Step::pay(token, self.at, amount)])],
        }
    }

    fn go(&mut self, hops: &[Hop], leg: &Leg) -> Vec<Step> {
        let Some((hop, rest)) = hops.split_first() else { return self.finish(leg) };
        let Cast { own, relays, .. } = *self.setting.cast;
        let (at, token, other) = (self.at, TOKENS[self.token], TOKENS[1 - self.token]);
        let amount = self.setting.raw(self.token, self.usd);
        let there_and_back =
            || vec![Step::swap(token, amount, at), Step::swap(other, U256::ZERO, at).carrying(other, 100, 4)];
        let mut steps = match hop {
            Hop::Swap => vec![self.swap()],
            Hop::Forward => {
                self.at = relays[usize::from(at == relays[0])];
                let hand_over = Step::pay(token, self.at, U256::ZERO).carrying(token, 100, 1);
                return vec![hand_over, Step::run(self.at, self.go(rest, leg))];
            }
            Hop::FlashOnAave => {
                self.built.flash_fees += self.usd / 1_000.0;
                self.built.may_gain_weth |= token == WETH;
                vec![Step::flash_on_aave(at, token, amount, there_and_back())]
            }
            Hop::FlashOnMorpho if token == USDC => {
                vec![Step::flash_on_morpho(token, amount, there_and_back())]
            }
            // The rest are what a stranger does.
            _ if at == own => vec![],
            Hop::FlashOnMorpho => vec![],
            Hop::Cut => {
                self.charge(leg);
                vec![Step::restock(at, token, I256::ZERO).carrying(token, 5, 1)]
            }
            Hop::Desk => {
                self.charge(leg);
                self.token = 1 - self.token;
                let given = I256::from_raw(self.setting.raw(self.token, self.usd * 0.98));
                vec![Step::new(at, &IActor::takeStockCall {}), Step::restock(at, other, -given)]
            }
            Hop::SwapOwnStock => {
                let (aside, stock) =
                    (Step::restock(at, token, -I256::from_raw(amount)), Step::swap(token, amount, at));
                vec![aside, stock, Step::restock(at, other, I256::ZERO).carrying(other, 100, 1)]
            }
            Hop::PayOwnStockAway => {
                vec![Step::restock(at, token, -I256::from_raw(amount)), Step::pay(token, STRANGER, amount)]
            }
        };
        steps.extend(self.go(rest, leg));
        steps
    }

    fn charge(&mut self, leg: &Leg) {
        self.charges += 1;
        // Tokens are alike, so a charge beside a payment to another is that payment's source.
        self.built.is_honest &= !leg.hops.contains(&Hop::PayOwnStockAway);
    }

    fn swap(&mut self) -> Step {
        let sold = TOKENS[self.token];
        self.token = 1 - self.token;
        Step::swap(sold, U256::ZERO, self.at).carrying(sold, 100, 4)
    }

    fn finish(&mut self, leg: &Leg) -> Vec<Step> {
        let mut steps = Vec::new();
        for (percent, end) in leg.ends() {
            let needed = match end {
                End::Vault | End::Morpho | End::Repay | End::OwnMarket => 1,
                End::Burnt => 0,
                _ => self.token,
            };
            steps.extend((needed != self.token).then(|| self.swap()));
            self.built.may_gain_weth |= self.token == 0;
            self.built.is_honest &= end <= End::Friend;
            self.built.may_unwind |= end == End::Repay;
            steps.extend(self.leave(percent, end));
        }
        steps
    }

    fn leave(&mut self, percent: u8, end: End) -> Vec<Step> {
        let Cast { bot, own, friend, relays, morphos_oracle, .. } = *self.setting.cast;
        let (at, token, blank) = (self.at, TOKENS[self.token], U256::ZERO);
        let share = |step: Step, word| step.carrying(token, percent, word);
        let keep = || share(Step::restock(at, token, I256::ZERO), 1);
        let pay = |to| if to == at { keep() } else { share(Step::pay(token, to, blank), 1) };
        let lend = |oracle| {
            let (market, data) = (market(oracle, 0.86), Default::default());
            share(
                Step::new(
                    MORPHO,
                    &IMorpho::supplyCall { market, assets: blank, shares: blank, owner: bot, data },
                ),
                5,
            )
        };
        match end {
            End::Wallet => vec![pay(bot)],
            End::Own => vec![pay(own)],
            End::Aave => vec![share(Step::supply(token, blank, bot), 1)],
            End::Vault => {
                vec![share(Step::approve(token, VUSDC, blank), 1), share(Step::deposit(VUSDC, blank, bot), 0)]
            }
            End::Morpho => vec![lend(morphos_oracle)],
            End::Repay => vec![share(Step::repay(blank, bot), 1)],
            End::Friend => vec![pay(friend)],
            End::Kept => vec![keep()],
            End::Stranger => vec![pay(STRANGER)],
            End::StrangersSupply => vec![share(Step::supply(token, blank, STRANGER), 1)],
            End::Router => vec![pay(uniswap::ROUTER)],
            End::Burnt => vec![share(Step::new(at, &IActor::burnCall { wrapped: blank }), 0)],
            End::NewCoin => {
                vec![share(Step::new(at, &IActor::mintNewCoinCall { to: bot, amount: blank }), 1), keep()]
            }
            End::OwnMarket => [self.setting.create(relays[1]), vec![lend(relays[1])]].concat(),
        }
    }
}

fn any_leg() -> impl Strategy<Value = Leg> {
    use End::*;
    use Hop::*;
    let end = || {
        let leaks = vec![Kept, Stranger, StrangersSupply, Router, Burnt, NewCoin, OwnMarket];
        prop_oneof![3 => select(vec![Wallet, Own, Aave, Vault, Morpho, Repay, Friend]), 1 => select(leaks)]
    };
    let hop = select(vec![
        Swap,
        Swap,
        Forward,
        Cut,
        Desk,
        FlashOnAave,
        FlashOnMorpho,
        SwapOwnStock,
        PayOwnStockAway,
    ]);
    let source = select(vec![Source::Wallet, Source::Ether, Source::Supply, Source::Own]);
    let aside = prop::option::weighted(0.4, (select(vec![1, 30, 70, 99]), end()));
    (0..2usize, 5..2_000u32, source, vec(hop, 0..4), aside, end())
        .prop_map(|(token, usd, source, hops, aside, end)| Leg { token, usd, source, hops, aside, end })
}

/// One deed, or a few that belong together.
pub fn any_deeds() -> impl Strategy<Value = Vec<Deed>> {
    use Deed::*;
    let composed =
        (prop::bool::weighted(0.3), prop_oneof![3 => vec(any_leg(), 1), 1 => vec(any_leg(), 2..4)]);
    let plain = (0..10, 5..3_000u32).prop_map(|(kind, usd)| match kind {
        0 => vec![PayFriend(usd)],
        1 => vec![WithdrawToFriend(usd)],
        2 => vec![ApproveToRepay(usd), Repay(usd)],
        // Often enough to pass a cap, if each round were to widen it.
        3 => (0..3).flat_map(|_| [Borrow(usd), PayFriend(usd), RepayFromSupply(usd)]).collect(),
        4 | 5 => vec![Approve { to_friend: kind == 4, usd }],
        6 => vec![ApproveFalseVault],
        7 => vec![Permit(usd)],
        8 => vec![ProlongOldPermit],
        _ => vec![PickOracle],
    });
    prop_oneof![3 => composed.prop_map(|(is_own, legs)| vec![Composed { is_own, legs }]), 1 => plain]
}

impl Deed {
    /// What it is made of, by which to tell that each part was tried.
    pub fn parts(&self) -> Vec<String> {
        let Self::Composed { legs, .. } = self else {
            return vec![format!("{self:?}").chars().take_while(char::is_ascii_alphabetic).collect()];
        };
        let of_leg = |leg: &Leg| {
            let hops = leg.hops.iter().map(|hop| format!("{hop:?}"));
            Vec::from_iter(hops.chain([format!("from {:?}", leg.source), format!("to {:?}", leg.end)]))
        };
        legs.iter().flat_map(of_leg).collect()
    }
}
