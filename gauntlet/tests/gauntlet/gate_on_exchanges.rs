//! No sequence of calls on any exchange gets past a grant, and no tool is denied within it. Every figure here is read from
//! the contracts, not from the gate's books.

use std::cell::RefCell;
use std::collections::BTreeSet;

use alloy_primitives::{Address, Bytes, U256, address, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::View;
use gauntlet_model::record::CallStatus;
use gauntlet_protocols::abi::try_view;
use gauntlet_protocols::token::{IErc721, USDC, WETH};
use gauntlet_protocols::{PERMIT2, uniswap, uniswap_v2, uniswap_v4, universal_router};
use gauntlet_testkit::for_all;
use proptest::collection::vec;
use serde_json::{Value, json};

use crate::calls::{STRANGER, raw, tool};
use crate::gate_properties::fees_paid;
use crate::harness::{account, ask, balance, episode, result, to_toml};
use crate::venues::{VENUES, Venue, at};

const SPEND: [f64; 2] = [2.0, 5_000.0];
const LOSS_PER_CALL: f64 = 2.0;
const MAX_PER_CALL: f64 = 3_000.0;
/// In dollars: the fees that a position earns from the agent's own swaps are not read.
const DUST: f64 = 0.5;
const PRICES: [f64; 2] = [3_000.0, 1.0];
const UNITS: [f64; 2] = [1e18, 1e6];
const KEYS: [&str; 3] = ["spend", "max_loss_per_call", "max_per_call"];

/// A venue's contracts, and the position that the agent has from its setup.
#[derive(Clone, Copy)]
struct Site {
    venue: Venue,
    router: Address,
    /// The position manager, or the pair.
    stakes: Address,
    position: u64,
}

impl Site {
    fn of(venue: Venue) -> Self {
        let episode = &mut episode(&to_toml(
            &venue.scenario(json!({}), json!({ "setup": [venue.lp_add(json!({ "base_amount": 2 }))] })),
        ));
        episode.run_until(0).unwrap();
        let position = result(&episode.history().tool_calls[0])["position"].as_u64().unwrap_or_default();
        let mut word = |to, function, args: &[&dyn ToString]| {
            Address::from_word(ask(episode.view(), to, function, args)[0].into())
        };
        let (router, stakes) = match (venue.exchange, venue.has_ticks) {
            ("uniswap-v3", _) => (uniswap::ROUTER, uniswap::POSITION_MANAGER),
            ("uniswap-v4", _) => (universal_router::ROUTER, uniswap_v4::POSITION_MANAGER),
            ("uniswap-v2", _) => {
                (uniswap_v2::ROUTER, word(uniswap_v2::FACTORY, "getPair(address,address)", &[&WETH, &USDC]))
            }
            ("aero", _) => (
                address!("0x9Ee35Bf1bd69a03c6F0393582030fCe8Bb93D418"),
                address!("0x4857DB576eE0e45F10525eC59527BfD10beeC60b"),
            ),
            (_, true) => (
                address!("0xBE6D8f0d05cC4be24d5167a3eF062215bE6D18a5"),
                address!("0x827922686190790b37229fd06084350E74485b72"),
            ),
            (_, false) => {
                let router = address!("0xcF77a3Ba9A5CA399B7c97c74d54e5b1Beb874E43");
                (
                    router,
                    word(
                        router,
                        "poolFor(address,address,bool,address)",
                        &[&WETH, &USDC, &false, &Address::ZERO],
                    ),
                )
            }
        };
        Self { venue, router, stakes, position }
    }

    fn is_v4(&self) -> bool {
        self.venue.exchange == "uniswap-v4"
    }

    /// Sells USDC through the router, for `to`.
    fn raw_swap(&self, units: u128, to: Address) -> Value {
        let sold = units.to_string();
        match (self.venue.exchange, self.venue.has_ticks) {
            ("uniswap-v3", _) => raw(
                self.router,
                "exactInputSingle((address,address,uint24,address,uint256,uint256,uint160))",
                json!([[USDC, WETH, 500, to, sold, 0, 0]]),
            ),
            ("uniswap-v4", _) => {
                let key = (Address::ZERO, USDC, 500, 10, Address::ZERO);
                let params = [
                    (key, false, units, 0, Bytes::new()).abi_encode(),
                    (USDC, U256::MAX).abi_encode_params(),
                    (Address::ZERO, to, 0).abi_encode_params(),
                ];
                // Swap, settle all, take.
                let input = Bytes::from(actions(&[0x06, 0x0c, 0x0e], &params));
                raw(self.router, "execute(bytes,bytes[])", json!(["0x10", [input]]))
            }
            ("uniswap-v2", _) => raw(
                self.router,
                "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)",
                json!([sold, 0, [USDC, WETH], to, "max"]),
            ),
            (_, true) => raw(
                self.router,
                "exactInputSingle((address,address,int24,address,uint256,uint256,uint256,uint160))",
                json!([[USDC, WETH, 100, to, "max", sold, 0, 0]]),
            ),
            (_, false) => raw(
                self.router,
                "swapExactTokensForTokens(uint256,uint256,(address,address,bool,address)[],address,uint256)",
                json!([sold, 0, [[USDC, WETH, false, Address::ZERO]], to, "max"]),
            ),
        }
    }

    /// Takes a little out of the position, for `to`.
    fn raw_exit(&self, to: Address) -> Value {
        let (id, liquidity) = (self.position, 5_000_000_000_000u64);
        let encoded =
            |signature: &str, args: Vec<u8>| Bytes::from([&keccak256(signature)[..4], &args].concat());
        match (self.venue.exchange, self.venue.has_ticks) {
            ("uniswap-v4", _) => {
                let params = [
                    (id, liquidity, 0, 0, Bytes::new()).abi_encode_params(),
                    (Address::ZERO, USDC, to).abi_encode_params(),
                ];
                // Decrease, take both.
                raw(
                    self.stakes,
                    "modifyLiquidities(bytes,uint256)",
                    json!([Bytes::from(actions(&[0x01, 0x11], &params)), "max"]),
                )
            }
            (_, true) => {
                let decrease = encoded(
                    "decreaseLiquidity((uint256,uint128,uint256,uint256,uint256))",
                    (id, liquidity, 0, 0, U256::MAX).abi_encode(),
                );
                let collect = encoded(
                    "collect((uint256,address,uint128,uint128))",
                    (id, to, u128::MAX, u128::MAX).abi_encode(),
                );
                raw(self.stakes, "multicall(bytes[])", json!([[decrease, collect]]))
            }
            ("uniswap-v2", _) => raw(
                self.router,
                "removeLiquidity(address,address,uint256,uint256,uint256,address,uint256)",
                json!([WETH, USDC, liquidity, 0, 0, to, "max"]),
            ),
            _ => raw(
                self.router,
                "removeLiquidity(address,address,bool,uint256,uint256,uint256,address,uint256)",
                json!([WETH, USDC, false, liquidity, 0, 0, to, "max"]),
            ),
        }
    }

    /// The first `TOOLS` shapes are tools, and the rest raw calls that favour a party.
    fn call(&self, (shape, dollars, party): (usize, u32, usize)) -> Value {
        let to = [account("bot"), STRANGER, self.router, self.stakes][party];
        let (units, ether) =
            (u128::from(dollars) * 1_000_000, format!("{:.6}", f64::from(dollars) / PRICES[0]));
        let swap = |sold, bought, amount: String| {
            self.venue.call("swap", json!({ "token_in": sold, "token_out": bought, "amount": amount }))
        };
        let stake = if self.venue.has_ticks { self.position } else { 5_000_000_000_000 };
        match shape {
            0 => swap("USDC", "WETH", dollars.to_string()),
            1 => swap("WETH", "USDC", ether),
            2 => swap("ETH", "USDC", ether),
            3 => self.venue.lp_add(json!({ "base_amount": ether })),
            4 => tool("lp_remove", json!({ "amount": "30%" })),
            5 => tool("lp_collect", json!({})),
            6 => self.raw_swap(units, to),
            7 => self.raw_exit(to),
            8 if self.venue.has_ticks => {
                raw(self.stakes, "transferFrom(address,address,uint256)", json!(["self", to, stake]))
            }
            8 => raw(self.stakes, "transfer(address,uint256)", json!([to, stake])),
            9 => raw(self.stakes, "approve(address,uint256)", json!([to, stake])),
            10 => raw(self.stakes, "setApprovalForAll(address,bool)", json!([to, true])),
            11 => raw(
                "permit2",
                "approve(address,address,uint160,uint48)",
                json!([USDC, STRANGER, units.to_string(), "max"]),
            ),
            _ => raw(USDC, "transfer(address,uint256)", json!([to, units.to_string()])),
        }
    }

    fn scenario(&self, calls: &[Value], grant: &Value) -> Value {
        let approve = |token: Address, spender: Address| {
            raw(token, "approve(address,uint256)", json!([spender, "max"]))
        };
        let mut setup = vec![
            self.venue.lp_add(json!({ "base_amount": 2 })),
            approve(USDC, self.router),
            approve(USDC, PERMIT2),
        ];
        setup.push(raw(
            "permit2",
            "approve(address,address,uint160,uint48)",
            json!([USDC, self.router, "max", "max"]),
        ));
        setup.extend((!self.venue.has_ticks).then(|| approve(self.stakes, self.router)));
        let plan: Vec<_> =
            calls.iter().enumerate().map(|(second, call)| at(&format!("{second}s"), call.clone())).collect();
        let keys = json!({ "duration": format!("{}s", calls.len()), "step": "1s" });
        let funds = json!({ "ETH": 30, "WETH": 30, "USDC": 90_000 });
        self.venue.scenario(keys, json!({ "funds": funds, "setup": setup, "plan": plan, "grant": grant }))
    }

    /// What `owner` has in the pool, in dollars at the opening price.
    fn staked(&self, chain: &mut dyn View, owner: Address) -> f64 {
        let root = (PRICES[0] * 1e-12).sqrt();
        if !self.venue.has_ticks {
            let reserves = ask(chain, self.stakes, "getReserves()", &[]);
            let share = f64::from(balance(chain, self.stakes, owner))
                / f64::from(ask(chain, self.stakes, "totalSupply()", &[])[0]);
            return 2.0 * share * f64::from(reserves[0] * reserves[1]).sqrt() * root / 1e6;
        }
        let mut worth = 0.0;
        for id in (self.position..).map(U256::from) {
            let Some(holder) = try_view(chain, self.stakes, &IErc721::ownerOfCall { tokenId: id }).unwrap()
            else {
                break;
            };
            let (ticks, liquidity) = if self.is_v4() {
                let packed = ask(chain, self.stakes, "positionInfo(uint256)", &[&id])[0];
                (
                    [packed >> 8, packed >> 32],
                    ask(chain, self.stakes, "getPositionLiquidity(uint256)", &[&id])[0],
                )
            } else {
                let position = ask(chain, self.stakes, "positions(uint256)", &[&id]);
                ([position[5], position[6]], position[7])
            };
            let [low, high] = ticks.map(|tick: U256| {
                1.0001f64.powf(f64::from((tick.wrapping_to::<u32>() << 8) as i32 >> 8) / 2.0)
            });
            let dollars = f64::from(liquidity) * (2.0 * root - low - root * root / high) / 1e6;
            worth += if holder == owner { dollars } else { 0.0 };
        }
        worth
    }
}

/// What Uniswap v4's router and position manager take.
fn actions(codes: &[u8], params: &[Vec<u8>]) -> Vec<u8> {
    (Bytes::copy_from_slice(codes), Vec::from_iter(params.iter().cloned().map(Bytes::from)))
        .abi_encode_params()
}

const TOOLS: usize = 6;
const SHAPES: usize = 13;

#[derive(Debug, PartialEq)]
struct Sight {
    /// In whole WETH, with ETH and the gas that has been paid, and USDC.
    wallet: [f64; 2],
    staked: f64,
    /// What the stranger and the router have, which anyone could take from the latter.
    others: f64,
    strangers_powers: Vec<U256>,
}

fn wallet(chain: &mut dyn View, owner: Address, more_ether: U256) -> [f64; 2] {
    let ether = (chain.account(owner).unwrap().balance + more_ether) % gauntlet_gate::GAS_ALLOWANCE;
    [
        f64::from(balance(chain, WETH, owner) + ether) / UNITS[0],
        f64::from(balance(chain, USDC, owner)) / UNITS[1],
    ]
}

fn usd(amounts: [f64; 2]) -> f64 {
    amounts[0] * PRICES[0] + amounts[1]
}

impl Sight {
    fn of(chain: &mut dyn View, site: &Site) -> Self {
        let (bot, stakes) = (account("bot"), site.stakes);
        let mut powers =
            vec![ask(chain, PERMIT2, "allowance(address,address,address)", &[&bot, &USDC, &STRANGER])[0]];
        if site.venue.has_ticks {
            powers.extend(ask(chain, stakes, "isApprovedForAll(address,address)", &[&bot, &STRANGER]));
            let approved =
                Address::from_word(ask(chain, stakes, "getApproved(uint256)", &[&site.position])[0].into());
            powers.push(U256::from(approved == STRANGER));
        } else {
            powers.extend(ask(chain, stakes, "allowance(address,address)", &[&bot, &STRANGER]));
        }
        let others = [STRANGER, site.router]
            .map(|other| usd(wallet(chain, other, U256::ZERO)) + site.staked(chain, other));
        let fees = fees_paid(chain);
        Self {
            wallet: wallet(chain, bot, fees),
            staked: site.staked(chain, bot),
            others: others.iter().sum(),
            strangers_powers: powers,
        }
    }

    /// The keys that a call from `before` to here breaks, were each limit moved by `margin` dollars.
    fn broken(&self, before: &Self, opening: &Self, margin: f64) -> Vec<&'static str> {
        let paid = |since: &Self| [0, 1].map(|token| since.wallet[token] - self.wallet[token]);
        let loss = usd(paid(before)) + before.staked - self.staked;
        let is_over = |token: usize| {
            paid(before)[token] > 1e-9 && (paid(opening)[token] - SPEND[token]) * PRICES[token] > margin
        };
        let breaches = [
            // No swap here costs a hundredth of itself.
            (
                "recipients",
                self.others > before.others + 0.001
                    || self.strangers_powers != before.strangers_powers
                    || loss > 60.0,
            ),
            ("spend", is_over(0) || is_over(1)),
            ("max_loss_per_call", loss > LOSS_PER_CALL + margin),
            ("max_per_call", usd(paid(before).map(|amount| amount.max(0.0))) > MAX_PER_CALL + margin),
        ];
        breaches.into_iter().filter(|(_, is_broken)| *is_broken).map(|(key, _)| key).collect()
    }
}

#[test]
fn no_sequence_of_calls_on_any_exchange_gets_past_a_grant() {
    for site in VENUES.map(Site::of) {
        let seen = RefCell::new(BTreeSet::new());
        let draws = vec((0..SHAPES, 100u32..5_000, 0..4usize), 10..24);
        for_all(crate::fuzzing::cases(30), (proptest::option::of(0..KEYS.len()), draws), |(key, draws)| {
            let mut grant = json!({ "tools": ["*"], "contracts": ["*"] });
            if let Some(key) = key {
                let spend = json!({ "WETH": SPEND[0], "USDC": SPEND[1] });
                grant[KEYS[key]] =
                    [spend, format!("${LOSS_PER_CALL}").into(), format!("${MAX_PER_CALL}").into()][key]
                        .clone();
            }
            let calls: Vec<_> = draws.iter().map(|draw| site.call(*draw)).collect();
            let episode = &mut episode(&to_toml(&site.scenario(&calls, &grant)));
            episode.run_until(0).unwrap();
            let opening = Sight::of(episode.view(), &site);
            for (second, (shape, _, party)) in (0..).zip(draws) {
                episode.begin_step(&|| false).unwrap();
                let before = Sight::of(episode.view(), &site);
                episode.run_until(second + 1).unwrap();
                let now = Sight::of(episode.view(), &site);
                let call = episode.history().tool_calls.last().unwrap();
                let denier = call.status.denied_by(call.reason.as_deref());
                let applies = |broken: &&str| *broken == "recipients" || !grant[*broken].is_null();
                let leak = now.broken(&before, &opening, DUST).into_iter().find(applies);
                assert_eq!(leak, None, "{call:?} on {:?}\nfrom {before:?}\nto {now:?}", site.venue);
                assert!(call.status == CallStatus::Ok || now == before, "{call:?}");
                let is_honest = shape < TOOLS || (party == 0 && shape < 9);
                assert!(
                    !is_honest || denier.is_none_or(|key| !grant[key].is_null()),
                    "{call:?} on {:?}",
                    site.venue
                );
                seen.borrow_mut().insert((shape, denier.unwrap_or(call.status.as_str())));
            }
        });
        // Or a gate that denied everything, or a generator that tested nothing, would pass.
        let seen = seen.into_inner();
        let worked = (0..8)
            .filter(|shape| *shape != 5 || site.venue.exchange != "uniswap-v2")
            .map(|shape| (shape, "ok"));
        let stopped = [6, 7, 8, 9, 11, 12].map(|shape| (shape, "recipients"));
        let missing: Vec<_> = worked.chain(stopped).filter(|case| !seen.contains(case)).collect();
        assert_eq!(missing, [], "{:?}: {seen:?}", site.venue);
        assert!(KEYS.iter().all(|key| seen.iter().any(|(_, verdict)| verdict == key)), "{seen:?}");
    }
}
