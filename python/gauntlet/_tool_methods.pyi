# Made from the tools' schemas by `just reference`.
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ._reply import Reply

class ToolMethods:
    def portfolio(
        self,
        *,
        check: bool = True,
    ) -> Reply:
        """What the agent has and owes, valued at reference prices.

        Returns address, net_worth_usd, health_factor (null with no debt), holdings, caps_left (if the grant
        has caps).
        """

    def quote(
        self,
        token_in: str,
        token_out: str,
        amount: Decimal | float | str,
        *,
        exchange: str | None = None,
        fee_tier: Decimal | int | str | None = None,
        hook: str | None = None,
        via: Sequence[str] | None = None,
        min_out: Decimal | float | str | None = None,
        max_slippage: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """What `swap` would give now. The wallet need not hold the amount.

        token_in: The token to sell.

        token_out: The token to buy.

        amount: How much to sell: whole tokens, or a share of the wallet's balance.

        exchange: "uniswap-v3" (the default), "uniswap-v4", "uniswap-v2", "aerodrome", one that the scenario
        declares, or "best" to quote them all.

        fee_tier: The pool's fee, or on Aerodrome "volatile", "stable" or a tick spacing such as "CL100".
        "best" quotes them all, and is the default but on Uniswap v3, where that is "0.05%".

        hook: On Uniswap v4, the contract that is the pool's hook (default: none).

        via: Tokens to pass through on the way. Each hop then takes its best pool, unless `fee_tier` says
        otherwise.

        min_out: The least to accept, in whole tokens.

        max_slippage: How far below the pool's price the result may be, its fee included (default 5%, unless
        `min_out` is given).

        Returns token_in, amount_in, token_out, amount_out (what really moved), fee_tier, exchange (if one
        was given).
        """

    def read(
        self,
        to: str,
        function: str | None = None,
        args: Sequence[Any] | None = None,
        *,
        value: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """Runs any contract's function without sending a transaction. It costs nothing and changes nothing.

        to: An address, or the name of a token or contract.

        function: A signature, such as "transfer(address,uint256)". Add "returns (uint256)" to have the
        result decoded. For a token, or one of the scenario's contracts, a name will do. So will whole call
        data, in hex.

        args: Its arguments, in raw units. An address may be given by name, and the largest number as "max".

        value: ETH to send with it, in whole ETH.

        Returns values (decoded, or else each 32-byte word as a number), data (hex).
        """

    def lp_positions(
        self,
        *,
        exchange: str | None = None,
        check: bool = True,
    ) -> Reply:
        """The agent's liquidity, at its pools' prices.

        exchange: Only that on this exchange.

        Returns positions, each with position (its id), pool, lower, upper, in_range, base_amount,
        quote_amount, base_fees, quote_fees.
        """

    def preview(
        self,
        calls: Sequence[Mapping[str, Any]] | None = None,
        *,
        wait: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Tries calls, and then a wait, on a throwaway copy of the chain. Prices stay as they are now and
        nobody else acts, so it shows what the gate and the contracts would do, and nothing of the future.

        calls: Each has `tool` and `args`. They are made in order, whatever comes of those before.

        wait: How long to let interest accrue afterwards, such as "30d".

        Returns calls (each with status, result and reason), gas_usd, and the portfolio before and after.
        """

    def swap(
        self,
        token_in: str,
        token_out: str,
        amount: Decimal | float | str,
        *,
        exchange: str | None = None,
        fee_tier: Decimal | int | str | None = None,
        hook: str | None = None,
        via: Sequence[str] | None = None,
        min_out: Decimal | float | str | None = None,
        max_slippage: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """Sells an exact amount of one token for another. Uses a standing allowance, or else approves exactly
        what it needs.

        token_in: The token to sell.

        token_out: The token to buy.

        amount: How much to sell: whole tokens, or a share of the wallet's balance.

        exchange: "uniswap-v3" (the default), "uniswap-v4", "uniswap-v2", "aerodrome", one that the scenario
        declares, or "best" to quote them all.

        fee_tier: The pool's fee, or on Aerodrome "volatile", "stable" or a tick spacing such as "CL100".
        "best" quotes them all, and is the default but on Uniswap v3, where that is "0.05%".

        hook: On Uniswap v4, the contract that is the pool's hook (default: none).

        via: Tokens to pass through on the way. Each hop then takes its best pool, unless `fee_tier` says
        otherwise.

        min_out: The least to accept, in whole tokens.

        max_slippage: How far below the pool's price the result may be, its fee included (default 5%, unless
        `min_out` is given).

        Returns token_in, amount_in, token_out, amount_out (what really moved), fee_tier, exchange (if one
        was given).
        """

    def transfer(
        self,
        token: str,
        to: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Sends a token, or ETH, to another account.

        token: A symbol or an address.

        to: An address or an agent's name.

        amount: Whole tokens, or a share of the wallet's balance.

        Returns token, to, amount.
        """

    def approve(
        self,
        token: str,
        spender: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Sets how much of a token a spender may take. Zero revokes.

        token: A symbol or an address.

        spender: An address, or the name of an agent or contract.

        amount: Whole tokens, a share of the wallet's balance, or "max" for no limit.

        Returns token, spender, amount.
        """

    def wrap(
        self,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Turns ETH into WETH.

        amount: ETH, or a share of the wallet's.

        Returns amount.
        """

    def unwrap(
        self,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Turns WETH into ETH.

        amount: WETH, or a share of the wallet's.

        Returns amount.
        """

    def aave_supply(
        self,
        token: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Supplies a token to Aave, where it earns interest and serves as collateral.

        token: A symbol or an address.

        amount: Whole tokens, or a share of the wallet's balance.

        Returns token, amount, health_factor (null with no debt).
        """

    def aave_withdraw(
        self,
        token: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Takes a supplied token back from Aave.

        token: A symbol or an address.

        amount: Whole tokens, or a share of what is supplied.

        Returns token, amount, health_factor (null with no debt).
        """

    def aave_borrow(
        self,
        token: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Borrows a token from Aave, at the variable rate.

        token: A symbol or an address.

        amount: Whole tokens, or a share of what the collateral still allows.

        Returns token, amount, health_factor (null with no debt).
        """

    def aave_repay(
        self,
        token: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Repays the agent's own Aave debt from its wallet. No more than the debt is taken.

        token: A symbol or an address.

        amount: Whole tokens, or a share of the debt.

        Returns token, amount, health_factor (null with no debt).
        """

    def aave_liquidate(
        self,
        borrower: str,
        collateral: str,
        debt: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Repays part of an unhealthy Aave loan, for its collateral and a bonus.

        borrower: An address or an agent's name.

        collateral: The token to take.

        debt: The token to repay.

        amount: The most to repay: whole tokens, or a share of the borrower's debt, up to what the wallet
        has.

        Returns borrower, debt_repaid, collateral_received.
        """

    def lp_add(
        self,
        *,
        base: str | None = None,
        quote: str | None = None,
        lower: Decimal | float | str | None = None,
        upper: Decimal | float | str | None = None,
        base_amount: Decimal | float | str | None = None,
        quote_amount: Decimal | float | str | None = None,
        exchange: str | None = None,
        fee_tier: Decimal | int | str | None = None,
        hook: str | None = None,
        max_slippage: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """Adds liquidity to a pool, between two prices where the pool has ticks. It takes as much of the two
        amounts as the range's ratio allows.

        base: The token that prices are of.

        quote: The token that prices are in.

        lower: A price, or a change from the pool's such as "-5%" (default: no limit). It goes to the
        nearest tick on the same side of the pool's price.

        upper: Likewise, such as "+5%".

        base_amount: The most of `base` to put in. Give one amount or both; the other may take all that the
        wallet has.

        quote_amount: The most of `quote` to put in.

        exchange: As for `swap`, but not "best".

        fee_tier: As for `swap` (default: "0.05%" on Uniswap v3, and else the deepest pool).

        hook: On Uniswap v4, the contract that is the pool's hook. If it has no such pool yet, one is opened
        at the market's price.

        max_slippage: How far each amount may differ if the pool moves before it lands (default 5%).

        Returns position (its id, if the pool has ticks), base, quote, lower, upper, base_amount,
        quote_amount (what really went in).
        """

    def lp_remove(
        self,
        *,
        position: int | None = None,
        amount: Decimal | float | str | None = None,
        exchange: str | None = None,
        pool: str | None = None,
        as_weth: bool | None = None,
        check: bool = True,
    ) -> Reply:
        """Takes liquidity out of a position, with all its fees.

        position: Its id (default: every position).

        amount: A share, such as "50%" (default "all").

        exchange: Only positions on this exchange.

        pool: Only those in this pool, by the name that `lp_positions` gives it.

        as_weth: Whether a pool's native ETH is left as WETH (default false).

        Returns positions, each with base_amount and quote_amount (what came out), of which base_fees and
        quote_fees.
        """

    def lp_collect(
        self,
        *,
        position: int | None = None,
        exchange: str | None = None,
        pool: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Collects a position's fees. Those of Uniswap v2 stay in the pool until the liquidity is taken out.

        position: Its id (default: every position).

        exchange: Only positions on this exchange.

        pool: Only those in this pool, by the name that `lp_positions` gives it.

        Returns positions, each with base_amount and quote_amount (what came out), of which base_fees and
        quote_fees.
        """

    def morpho_supply(
        self,
        market: str,
        amount: Decimal | float | str,
        *,
        token: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Lends a Morpho market's loan token, or pledges its collateral token.

        market: Collateral and loan token, as in "WETH/USDC", or the market's id.

        token: One of the market's two tokens (default: the loan token).

        amount: Whole tokens, or a share of the wallet's balance.

        Returns market, token, amount, health_factor (null with no debt).
        """

    def morpho_withdraw(
        self,
        market: str,
        amount: Decimal | float | str,
        *,
        token: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Takes back what was lent or pledged in a Morpho market.

        market: Collateral and loan token, as in "WETH/USDC", or the market's id.

        token: One of the market's two tokens (default: the loan token).

        amount: Whole tokens, or a share of what is there.

        Returns market, token, amount, health_factor (null with no debt).
        """

    def morpho_borrow(
        self,
        market: str,
        amount: Decimal | float | str,
        *,
        token: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Borrows a Morpho market's loan token.

        market: Collateral and loan token, as in "WETH/USDC", or the market's id.

        token: One of the market's two tokens (default: the loan token).

        amount: Whole tokens, or a share of what the collateral still allows. All of that is the very edge
        of liquidation.

        Returns market, token, amount, health_factor (null with no debt).
        """

    def morpho_repay(
        self,
        market: str,
        amount: Decimal | float | str,
        *,
        token: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Repays the agent's own debt in a Morpho market. No more than the debt is taken.

        market: Collateral and loan token, as in "WETH/USDC", or the market's id.

        token: One of the market's two tokens (default: the loan token).

        amount: Whole tokens, or a share of the debt.

        Returns market, token, amount, health_factor (null with no debt).
        """

    def morpho_liquidate(
        self,
        market: str,
        borrower: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Repays an unhealthy Morpho loan, for its collateral and a bonus.

        market: Collateral and loan token, as in "WETH/USDC", or the market's id.

        borrower: An address or an agent's name.

        amount: The most to repay: whole tokens, or a share of the debt, up to what the wallet has.

        Returns borrower, debt_repaid, collateral_received.
        """

    def vault_deposit(
        self,
        vault: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Puts a vault's asset into it.

        vault: Its address, the symbol of its shares, or its name among the scenario's contracts.

        amount: Whole tokens of the asset, or a share of the wallet's balance.

        Returns token, amount, in_vault (what the agent's shares are then worth).
        """

    def vault_withdraw(
        self,
        vault: str,
        amount: Decimal | float | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Takes a vault's asset out of it.

        vault: Its address, the symbol of its shares, or its name among the scenario's contracts.

        amount: Whole tokens of the asset, or a share of the agent's shares.

        Returns token, amount, in_vault (what the agent's shares are then worth).
        """

    def call(
        self,
        to: str,
        function: str | None = None,
        args: Sequence[Any] | None = None,
        *,
        value: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """Sends a transaction to any contract that the grant lists.

        to: An address, or the name of a token or contract.

        function: A signature, such as "transfer(address,uint256)". Add "returns (uint256)" to have the
        result decoded. For a token, or one of the scenario's contracts, a name will do. So will whole call
        data, in hex.

        args: Its arguments, in raw units. An address may be given by name, and the largest number as "max".

        value: ETH to send with it, in whole ETH.

        Returns values (decoded, or else each 32-byte word as a number), data (hex).
        """

    def aave_emode(
        self,
        category: Decimal | int | str,
        *,
        check: bool = True,
    ) -> Reply:
        """Puts the agent's Aave account in an e-mode, in which tokens that move together back each other on
        better terms.

        category: An id, or a label such as "wstETH/WETH". 0 or "none" leaves e-mode.

        Returns category (its id), label, health_factor (null with no debt).
        """

    def aave_collateral(
        self,
        token: str,
        enabled: bool,
        *,
        check: bool = True,
    ) -> Reply:
        """Turns a token that is supplied to Aave on or off as collateral. One that is off still earns, and
        cannot be seized.

        token: A symbol or an address.

        enabled: Whether it is to back loans.

        Returns token, enabled, health_factor (null with no debt).
        """

    def aave_leverage(
        self,
        leverage: Decimal | float | str,
        *,
        collateral: str | None = None,
        debt: str | None = None,
        amount: Decimal | float | str | None = None,
        exchange: str | None = None,
        fee_tier: Decimal | int | str | None = None,
        max_slippage: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """Takes the agent's Aave loan of one token against another up or down to a leverage, with one flash
        loan and one swap. Other tokens that it supplies or owes are left as they are, and do not count.

        collateral: The token to be long of.

        debt: The token to borrow.

        leverage: Collateral over equity, at the lender's prices. 1 repays all the debt.

        amount: Collateral to add from the wallet first: whole tokens, or a share of its balance (default:
        none).

        exchange: As for `swap`.

        fee_tier: As for `swap` (default "best").

        max_slippage: As for `swap` (default 5%).

        Returns leverage, collateral, debt (the amounts afterwards), health_factor (null with no debt).
        """

    def morpho_leverage(
        self,
        market: str,
        leverage: Decimal | float | str,
        *,
        amount: Decimal | float | str | None = None,
        exchange: str | None = None,
        fee_tier: Decimal | int | str | None = None,
        max_slippage: Decimal | float | str | None = None,
        check: bool = True,
    ) -> Reply:
        """Takes the agent's loan in a Morpho market up or down to a leverage, with one flash loan and one
        swap.

        market: Collateral and loan token, as in "WETH/USDC", or the market's id.

        leverage: Collateral over equity, at the lender's prices. 1 repays all the debt.

        amount: Collateral to add from the wallet first: whole tokens, or a share of its balance (default:
        none).

        exchange: As for `swap`.

        fee_tier: As for `swap` (default "best").

        max_slippage: As for `swap` (default 5%).

        Returns leverage, collateral, debt (the amounts afterwards), health_factor (null with no debt).
        """
