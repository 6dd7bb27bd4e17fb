//! The `vault_*` tools, for any ERC-4626 vault that the scenario names.

use alloy_primitives::U256;
use gauntlet_defi::{Names, raw_amount};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{IVault, Vault, Vaults};

fn vault<'a>(names: &Names<'a>, name: &str, amount: Amount) -> Result<&'a Vault, Problem> {
    let shares = names.token("vault", name)?;
    let vault = names.catalog().protocol::<Vaults>().and_then(|vaults| vaults.at(shares.address));
    let vault = vault.ok_or_else(|| {
        Problem::new(format!("{} is not an ERC-4626 vault that the scenario names", shares.symbol))
            .help("name it under [tokens] or [contracts]; an address in a script's text is not trusted")
            .at("vault")
    })?;
    raw_amount(&vault.asset, amount, U256::ZERO).map(|_| vault)
}

fn outcome(wallet: &mut Wallet, vault: &Vault, moved: U256) -> Result<Value, Refusal> {
    let shares = wallet.balance(&vault.shares)?;
    let asset = &vault.asset;
    let left = vault.worth(wallet.view(), shares)?;
    Ok(json!({ "token": asset.symbol, "amount": asset.text(moved), "in_vault": asset.text(left) }))
}

/// Puts a vault's asset into it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Deposit {
    /// Its address, the symbol of its shares, or its name among the scenario's contracts.
    #[schemars(extend("x-role" = "vault"))]
    vault: TokenName,
    /// Whole tokens of the asset, or a share of the wallet's balance.
    amount: Amount,
}

impl Arguments for Deposit {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "token, amount, in_vault (what the agent's shares are then worth)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        vault(names, &self.vault, self.amount).map(drop)
    }
}

impl WriteTool for Deposit {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let vault = vault(&wallet.names(), &self.vault, self.amount)?;
        let deposit = IVault::depositCall {
            assets: wallet.payable(&vault.asset, self.amount)?,
            receiver: wallet.address(),
        };
        let paid = wallet.paying(&vault.asset, vault.shares.address, deposit.assets, |wallet| {
            wallet.send(vault.shares.address, &deposit).map(drop)
        })?;
        outcome(wallet, vault, paid)
    }
}

/// Takes a vault's asset out of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Withdraw {
    /// Its address, the symbol of its shares, or its name among the scenario's contracts.
    #[schemars(extend("x-role" = "vault"))]
    vault: TokenName,
    /// Whole tokens of the asset, or a share of the agent's shares.
    amount: Amount,
}

impl Arguments for Withdraw {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = Deposit::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        vault(names, &self.vault, self.amount).map(drop)
    }
}

impl WriteTool for Withdraw {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let vault = vault(&wallet.names(), &self.vault, self.amount)?;
        let owner = wallet.address();
        let received = wallet.receiving(&vault.asset, |wallet| match self.amount {
            Amount::Share(share) => {
                let shares = share.of(wallet.balance(&vault.shares)?);
                wallet
                    .send(vault.shares.address, &IVault::redeemCall { shares, receiver: owner, owner })
                    .map(drop)
            }
            exact => {
                let assets = raw_amount(&vault.asset, exact, U256::ZERO)?;
                wallet
                    .send(vault.shares.address, &IVault::withdrawCall { assets, receiver: owner, owner })
                    .map(drop)
            }
        })?;
        outcome(wallet, vault, received)
    }
}
