//! Tokens, and the ones that are known by symbol.

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};
use gauntlet_model::record::Name;
use gauntlet_model::{format_units, units_to_f64};

use crate::abi::{try_view, view};

/// Stands for ether wherever a token's address is called for.
pub const ETH: Address = address!("0xEeeeeEeeeEeEeeEeEeEeeEEEeeeeEeeeeeeeEEeE");
pub const WETH: Address = address!("0x4200000000000000000000000000000000000006");
pub const USDC: Address = address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913");
pub const CBBTC: Address = address!("0xcbB7C0000aB88B473b1f5aFd9ef808440eed33Bf");
pub const CBETH: Address = address!("0x2Ae3F1Ec7F1F5012CFEab0185bfc7aa3cf0DEc22");
pub const WSTETH: Address = address!("0xc1CBa3fCea344f92D9239c08C0568f6F2F0ee452");

/// The shares of the replica's stand-in vault, which lends USDC.
pub const VUSDC: Address = address!("0x00000000000000000000000000000000006a0201");

pub const KNOWN: [(&str, Address); 7] = [
    ("ETH", ETH),
    ("WETH", WETH),
    ("USDC", USDC),
    ("cbBTC", CBBTC),
    ("cbETH", CBETH),
    ("wstETH", WSTETH),
    ("vUSDC", VUSDC),
];

/// Staked ether, whose price follows WETH's.
pub const STAKED: [Address; 2] = [CBETH, WSTETH];

sol! {
    #[sol(abi)]
    interface IErc20 {
        function symbol() returns (string);
        function decimals() returns (uint8);
        function totalSupply() returns (uint256);
        function balanceOf(address owner) returns (uint256);
        function allowance(address owner, address spender) returns (uint256);
        function approve(address spender, uint256 value) returns (bool);
        function transfer(address to, uint256 value) returns (bool);
        function transferFrom(address from, address to, uint256 value) returns (bool);

        event Transfer(address indexed from, address indexed to, uint256 value);
        event Approval(address indexed owner, address indexed spender, uint256 value);

        error ERC20InsufficientBalance(address sender, uint256 balance, uint256 needed);
        error ERC20InsufficientAllowance(address spender, uint256 allowance, uint256 needed);
    }

    #[sol(abi)]
    interface IWeth {
        function deposit();
        function withdraw(uint256 wad);

        event Deposit(address indexed dst, uint256 wad);
        event Withdrawal(address indexed src, uint256 wad);
    }

    #[sol(abi)]
    interface IErc721 {
        function ownerOf(uint256 tokenId) returns (address);
        function getApproved(uint256 tokenId) returns (address);
        function isApprovedForAll(address owner, address operator) returns (bool);

        event Transfer(address indexed from, address indexed to, uint256 indexed tokenId);
        event Approval(address indexed owner, address indexed approved, uint256 indexed tokenId);
        event ApprovalForAll(address indexed owner, address indexed operator, bool approved);
    }
}

/// The address that a known symbol, in any letter case, or an address stands for.
pub fn address_of(name: &str) -> Option<Address> {
    let known = KNOWN.iter().find(|(symbol, _)| symbol.eq_ignore_ascii_case(name.trim()));
    known.map(|(_, address)| *address).or_else(|| parse_address(name))
}

/// Whether a token is known not to be the receipt for a position.
pub fn is_plain(token: Address) -> bool {
    token != VUSDC && KNOWN.iter().any(|(_, known)| *known == token)
}

/// Those of these contracts that keep balances for holders, as tokens and vaults do.
pub fn tokens_among(
    chain: &mut dyn View,
    contracts: impl IntoIterator<Item = Address>,
) -> Result<Vec<Address>, ChainError> {
    let mut tokens = Vec::new();
    for contract in contracts {
        let balance = try_view(chain, contract, &IErc20::balanceOfCall { owner: crate::abi::READER });
        tokens.extend(gauntlet_chain::if_stored(balance)?.flatten().map(|_| contract));
    }
    Ok(tokens)
}

/// `0x` and forty hex digits.
pub fn parse_address(text: &str) -> Option<Address> {
    text.trim().strip_prefix("0x")?.parse().ok()
}

/// WETH for ETH, and any other token for itself: protocols deal in WETH alone.
pub fn wrapped(token: Address) -> Address {
    if token == ETH { WETH } else { token }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub symbol: Name,
    pub address: Address,
    pub decimals: u8,
}

impl Token {
    /// Asks the chain about a token. `None` if what is at the address is not an ERC-20.
    pub fn read(chain: &mut dyn View, address: Address) -> Result<Option<Self>, ChainError> {
        if address == ETH {
            return Ok(Some(Self { symbol: "ETH".into(), address, decimals: 18 }));
        }
        let Some(decimals) =
            try_view(chain, address, &IErc20::decimalsCall {})?.filter(|decimals| *decimals <= 36)
        else {
            return Ok(None);
        };
        // A state file recorded from swaps lacks the slot that holds them, which then reads as zero.
        let decimals = match (decimals, address) {
            (0, USDC) => 6,
            (0, CBBTC) => 8,
            (0, WETH | CBETH | WSTETH) => 18,
            _ => decimals,
        };
        // A price feed has decimals too.
        if try_view(chain, address, &IErc20::balanceOfCall { owner: crate::abi::READER })?.is_none() {
            return Ok(None);
        }
        let symbol = match KNOWN.iter().find(|(_, known)| *known == address) {
            Some((symbol, _)) => (*symbol).to_owned(),
            // Anyone can call a token USDC, or hide instructions in its name.
            None => try_view(chain, address, &IErc20::symbolCall {})?
                .filter(|symbol| is_plain_symbol(symbol) && address_of(symbol).is_none())
                .unwrap_or_else(|| address.to_string()),
        };
        Ok(Some(Self { symbol: symbol.into(), address, decimals }))
    }

    /// As `read`, but a token that will not say its decimals is counted in raw units.
    pub fn read_any(chain: &mut dyn View, address: Address) -> Result<Self, ChainError> {
        let unknown = || Self { symbol: address.to_string().into(), address, decimals: 0 };
        Ok(Self::read(chain, address)?.unwrap_or_else(unknown))
    }

    /// Whether a pause or a blacklist keeps `holder` from moving it. Only a well-known token is asked, since another may
    /// refuse an empty transfer in any case.
    pub fn is_frozen_for(&self, chain: &mut dyn View, holder: Address) -> Result<bool, ChainError> {
        if self.address == ETH || !is_plain(self.address) {
            return Ok(false);
        }
        let to_itself = IErc20::transferCall { to: holder, value: U256::ZERO };
        Ok(chain.call(&crate::abi::call(holder, self.address, &to_itself))?.returned().is_none())
    }

    /// WETH for ETH, and any other token for itself.
    #[must_use]
    pub fn wrapped(&self) -> Self {
        if self.address == ETH {
            Self { symbol: "WETH".into(), address: WETH, decimals: 18 }
        } else {
            self.clone()
        }
    }

    pub fn balance(&self, chain: &mut dyn View, owner: Address) -> Result<U256, ChainError> {
        if self.address == ETH {
            return Ok(chain.account(owner)?.balance);
        }
        let question = IErc20::balanceOfCall { owner };
        match try_view(chain, self.address, &question)? {
            Some(balance) => Ok(balance),
            // A token that a call is about to create.
            None if !chain.has_code(self.address)? => Ok(U256::ZERO),
            None => view(chain, self.address, &question),
        }
    }

    /// Raw units as exact decimal text.
    pub fn text(&self, raw: U256) -> String {
        format_units(raw, self.decimals)
    }

    /// Such as `1.5 WETH`.
    pub fn show(&self, raw: U256) -> String {
        if raw >= U256::MAX >> 96 {
            return format!("unlimited {}", self.symbol);
        }
        format!("{} {}", self.text(raw), self.symbol)
    }

    pub fn units(&self, raw: U256) -> f64 {
        units_to_f64(raw, self.decimals)
    }

    /// Whole units as raw ones, rounded down.
    pub fn raw(&self, units: f64) -> U256 {
        U256::saturating_from((units * libm::exp10(self.decimals.into())).floor().max(0.0))
    }
}

fn is_plain_symbol(symbol: &str) -> bool {
    (1..=20).contains(&symbol.len())
        && symbol.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
}
