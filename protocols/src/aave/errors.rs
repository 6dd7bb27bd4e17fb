//! Aave's errors in words. Until v3.4 they were numbers in revert strings; since then they are custom errors.

use alloy_json_abi::JsonAbi;

/// The old number, the new name, and what it means. Some exist in one form only.
const ERRORS: [(&str, &str, &str); 42] = [
    ("20", "InvalidReserveParams", "the reserve's parameters do not fit together"),
    ("24", "InvalidMintAmount", "the amount is too small to count"),
    ("25", "InvalidBurnAmount", "the amount is too small to count"),
    ("26", "InvalidAmount", "the amount must be above zero, and no more than the reserve has"),
    ("27", "ReserveInactive", "the reserve is not active"),
    ("28", "ReserveFrozen", "the reserve is frozen"),
    ("29", "ReservePaused", "the reserve is paused"),
    ("30", "BorrowingNotEnabled", "this token cannot be borrowed"),
    ("31", "", "borrowing at a stable rate is switched off"),
    ("32", "NotEnoughAvailableUserBalance", "that is more than was supplied"),
    ("33", "InvalidInterestRateModeSelected", "that interest rate mode is not offered"),
    ("34", "CollateralBalanceIsZero", "there is no collateral to borrow against"),
    ("35", "HealthFactorLowerThanLiquidationThreshold", "the health factor would be below 1"),
    ("36", "CollateralCannotCoverNewBorrow", "the collateral does not cover this loan"),
    ("39", "NoDebtOfSelectedType", "there is no debt in this token to repay"),
    ("40", "NoExplicitAmountToRepayOnBehalf", "repaying for another account needs an exact amount"),
    ("43", "UnderlyingBalanceZero", "none of this token is supplied"),
    ("45", "HealthFactorNotBelowThreshold", "the borrower's health factor is not below 1"),
    ("46", "CollateralCannotBeLiquidated", "the borrower does not use this token as collateral"),
    ("47", "SpecifiedCurrencyNotBorrowedByUser", "the borrower has no debt in this token"),
    ("50", "BorrowCapExceeded", "the reserve's borrow cap would be passed"),
    ("51", "SupplyCapExceeded", "the reserve's supply cap would be passed"),
    ("53", "DebtCeilingExceeded", "the isolated collateral's debt ceiling would be passed"),
    ("57", "LtvValidationFailed", "the collateral's loan-to-value does not allow this"),
    (
        "58",
        "InconsistentEModeCategory",
        "there is no such e-mode category, or the account's debts do not fit it",
    ),
    ("59", "PriceOracleSentinelCheckFailed", "the sequencer is down, or has only just come back"),
    ("60", "AssetNotBorrowableInIsolation", "this token cannot be borrowed against isolated collateral"),
    ("62", "UserHasAssetWithZeroLtv", "the account has isolated collateral, or some with no borrowing power"),
    ("80", "OperationNotSupported", "debt tokens cannot be moved or approved"),
    ("82", "AssetNotListed", "Aave does not list this token"),
    ("89", "SiloedBorrowingViolation", "this token cannot be borrowed beside others"),
    ("91", "FlashloanDisabled", "flash loans of this token are switched off"),
    ("103", "MustNotLeaveDust", "a liquidation may not leave a tiny debt or collateral behind"),
    ("", "InvalidDebtInEmode", "the account has a debt that this e-mode does not allow"),
    ("", "InvalidCollateralInEmode", "the account has collateral with no borrowing power in this e-mode"),
    (
        "",
        "UserInIsolationModeOrLtvZero",
        "the account has isolated collateral, or this token has no borrowing power",
    ),
    ("", "LiquidationGraceSentinelCheckFailed", "the reserve has only just been unpaused"),
    ("", "InvalidMaxRate", "the rates would come to more than 1,000% a year"),
    ("", "InvalidOptimalUsageRatio", "the optimal use is from 1% to 99%"),
    ("", "Slope2MustBeGteSlope1", "`slope2` may not be under `slope1`"),
    ("", "SelfLiquidation", "an account cannot liquidate itself"),
    ("", "NotBorrowableInEMode", "this token cannot be borrowed in the account's e-mode"),
];

pub(super) fn abi() -> JsonAbi {
    let names = ERRORS.iter().map(|(_, name, _)| name).filter(|name| !name.is_empty());
    let declarations: Vec<String> = names
        .map(|name| {
            format!("error {name}({})", if name.ends_with("InEmode") { "address, uint256" } else { "" })
        })
        .collect();
    JsonAbi::parse(declarations.iter().map(String::as_str)).unwrap_or_default()
}

pub(super) fn explain(code: &str) -> Option<String> {
    let (.., words) =
        ERRORS.iter().find(|(number, name, _)| !code.is_empty() && (code == *number || code == *name))?;
    Some(format!("{words} (Aave: {code})"))
}
