// SPDX-License-Identifier: MIT OR Apache-2.0
// Liquidator.json is this file's `Liquidator` from solc 0.8.19: optimizer on, 200 runs, `metadata.appendCBOR` false.
pragma solidity 0.8.19;

interface IERC20 {
    function approve(address spender, uint256 amount) external returns (bool);
    function transfer(address to, uint256 amount) external returns (bool);
    function balanceOf(address account) external view returns (uint256);
}

interface IPool {
    function flashLoanSimple(address receiver, address asset, uint256 amount, bytes calldata params, uint16 referral) external;
    function liquidationCall(address collateral, address debt, address user, uint256 amount, bool receiveAToken) external;
}

interface IRouter {
    struct Order {
        address tokenIn;
        address tokenOut;
        uint24 fee;
        address recipient;
        uint256 amountIn;
        uint256 amountOutMinimum;
        uint160 sqrtPriceLimitX96;
    }

    function exactInputSingle(Order calldata order) external returns (uint256);
}

/// Liquidates a loan on Aave v3 with a flash loan, and sells the collateral on Uniswap v3. It keeps nothing.
contract Liquidator {
    address public immutable owner = msg.sender;
    IPool public immutable pool;
    IRouter public immutable router;

    constructor(IPool pool_, IRouter router_) {
        pool = pool_;
        router = router_;
    }

    /// Repays up to `amount` of the debt, and sends the owner the profit, in the debt's token.
    function liquidate(address borrower, IERC20 collateral, IERC20 debt, uint256 amount, uint24 fee, uint256 minProfit)
        external
        returns (uint256 profit)
    {
        require(msg.sender == owner, "not the owner");
        pool.flashLoanSimple(address(this), address(debt), amount, abi.encode(borrower, collateral, fee), 0);
        profit = debt.balanceOf(address(this));
        require(profit >= minProfit, "too little profit");
        require(debt.transfer(owner, profit), "transfer failed");
    }

    /// Aave calls this with the flash loan, and then takes it back with its premium.
    function executeOperation(IERC20 debt, uint256 amount, uint256 premium, address initiator, bytes calldata params)
        external
        returns (bool)
    {
        require(msg.sender == address(pool) && initiator == address(this), "not our loan");
        (address borrower, IERC20 collateral, uint24 fee) = abi.decode(params, (address, IERC20, uint24));
        debt.approve(address(pool), amount);
        pool.liquidationCall(address(collateral), address(debt), borrower, amount, false);
        if (collateral != debt) sell(collateral, debt, fee);
        debt.approve(address(pool), amount + premium);
        return true;
    }

    /// The swap needs no minimum of its own, since `minProfit` bounds it.
    function sell(IERC20 collateral, IERC20 debt, uint24 fee) private {
        uint256 seized = collateral.balanceOf(address(this));
        collateral.approve(address(router), seized);
        router.exactInputSingle(IRouter.Order(address(collateral), address(debt), fee, address(this), seized, 0, 0));
    }
}
