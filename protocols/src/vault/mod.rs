//! ERC-4626 vaults. One that a scenario names is taken at its word on what its shares are worth.

mod tools;

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::abi::{event, try_view, view};
use gauntlet_defi::token::{IErc20, is_plain};
use gauntlet_defi::{
    Adapter, CatalogRequest, Choices, Ledger, Mentions, Portfolio, Prices, Protocol, Token, signed,
};
use gauntlet_model::record::HoldingKind;

use crate::Plugin;

sol! {
    #[sol(abi)]
    interface IVault {
        function asset() returns (address);
        function convertToAssets(uint256 shares) returns (uint256);
        function previewRedeem(uint256 shares) returns (uint256);
        function deposit(uint256 assets, address receiver);
        function mint(uint256 shares, address receiver);
        function withdraw(uint256 assets, address receiver, address owner);
        function redeem(uint256 shares, address receiver, address owner);
        event Deposit(address indexed sender, address indexed owner, uint256 assets, uint256 shares);
        event Withdraw(address indexed sender, address indexed receiver, address indexed owner, uint256 assets, uint256 shares);
        error ERC4626ExceededMaxDeposit(address receiver, uint256 assets, uint256 max);
        error ERC4626ExceededMaxWithdraw(address owner, uint256 assets, uint256 max);
        error ERC4626ExceededMaxRedeem(address owner, uint256 shares, uint256 max);
    }
}

pub(crate) fn plugin() -> Plugin {
    Plugin::new(VaultAdapter)
        .with_write_tool::<tools::Deposit>("vault_deposit")
        .with_write_tool::<tools::Withdraw>("vault_withdraw")
}

#[derive(Clone, Debug)]
pub struct Vault {
    pub shares: Token,
    pub asset: Token,
}

/// The vaults that a scenario names.
pub struct Vaults(Vec<Vault>);

struct VaultAdapter;

impl Adapter for VaultAdapter {
    fn name(&self) -> &str {
        "vault"
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        let mut vaults = Vec::new();
        for shares in tokens.iter().filter(|token| request.vaults.contains(&token.address)) {
            let Some(asset) = try_view(chain, shares.address, &IVault::assetCall {})? else { continue };
            let converts =
                try_view(chain, shares.address, &IVault::convertToAssetsCall { shares: U256::ONE })?
                    .is_some();
            let asset =
                tokens.iter().find(|token| token.address == asset).cloned().or(Token::read(chain, asset)?);
            vaults.extend(asset.filter(|_| converts).map(|asset| Vault { shares: shares.clone(), asset }));
        }
        Ok((!vaults.is_empty()).then(|| Arc::new(Vaults(vaults)) as _))
    }

    /// Any token that is not well known may be a vault's shares.
    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        mentions.tokens.iter().any(|token| !is_plain(*token))
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![IVault::abi::contract()]
    }
}

impl Vault {
    /// What shares can be redeemed for, after any exit fee.
    pub fn worth(&self, chain: &mut dyn View, shares: U256) -> Result<U256, ChainError> {
        if shares.is_zero() {
            return Ok(U256::ZERO);
        }
        // A vault that queues withdrawals refuses to preview them.
        let redeemed = try_view(chain, self.shares.address, &IVault::previewRedeemCall { shares })?;
        redeemed.map_or_else(|| view(chain, self.shares.address, &IVault::convertToAssetsCall { shares }), Ok)
    }
}

/// What is lost on the way in or out is the vault's fee, unless it is only rounding or is over a tenth.
fn as_fee(lost: U256, assets: U256) -> U256 {
    if lost > U256::from(2) && lost <= assets / U256::from(10) { lost } else { U256::ZERO }
}

impl Vaults {
    pub fn at(&self, address: Address) -> Option<&Vault> {
        self.0.iter().find(|vault| vault.shares.address == address)
    }

    pub fn all(&self) -> &[Vault] {
        &self.0
    }
}

impl Protocol for Vaults {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        for vault in &self.0 {
            let shares = vault.shares.balance(chain, owner)?;
            portfolio.add(
                HoldingKind::Vault,
                Some(&vault.shares.symbol),
                &vault.asset,
                vault.worth(chain, shares)?,
            );
        }
        Ok(())
    }

    fn book(&self, chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
        let Some(vault) = self.at(log.address) else { return Ok(false) };
        let asset = vault.asset.address;
        if let Some(deposit) = event::<IVault::Deposit>(log) {
            let fee =
                as_fee(deposit.assets.saturating_sub(vault.worth(chain, deposit.shares)?), deposit.assets);
            ledger.claim(log.address, deposit.owner, asset, deposit.assets - fee);
            ledger.business(log.address, asset, signed(fee));
        } else if let Some(withdrawal) = event::<IVault::Withdraw>(log) {
            // A vault that is left empty may refuse to say.
            let shares = IVault::previewRedeemCall { shares: withdrawal.shares };
            let worth = if_stored(try_view(chain, log.address, &shares))?.flatten().unwrap_or_default();
            let fee = as_fee(worth.saturating_sub(withdrawal.assets), withdrawal.assets);
            ledger.claim(withdrawal.owner, log.address, asset, withdrawal.assets.saturating_add(fee));
            ledger.business(log.address, asset, signed(fee));
        } else if let Some(moved) =
            event::<IErc20::Transfer>(log).filter(|moved| !moved.from.is_zero() && !moved.to.is_zero())
        {
            let worth = vault.worth(chain, moved.value)?;
            ledger.receipt_transfer(log.address, &moved, asset, worth);
        }
        Ok(true)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        self.counts(spender)
    }

    fn named_tokens(&self) -> Vec<&Token> {
        self.0.iter().map(|vault| &vault.shares).collect()
    }

    fn asset_of(&self, vault: Address) -> Option<Address> {
        self.at(vault).map(|vault| vault.asset.address)
    }

    fn choices(&self, chain: &mut dyn View, owner: Address, choices: &mut Choices) -> Result<(), ChainError> {
        for Vault { shares, .. } in &self.0 {
            choices.offer("vault", &*shares.symbol);
            choices.balances.push((shares.clone(), shares.balance(chain, owner)?));
        }
        Ok(())
    }

    fn underlying(&self, _: &mut dyn View, token: Address) -> Result<Option<Address>, ChainError> {
        Ok(self.at(token).map(|vault| vault.asset.address))
    }

    fn counts(&self, token: Address) -> bool {
        self.at(token).is_some()
    }
}
