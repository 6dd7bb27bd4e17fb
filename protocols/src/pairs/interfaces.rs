//! The contracts of Uniswap v2 and of Aerodrome.

#![allow(clippy::too_many_arguments, reason = "`sol!` gives each event a constructor")]

use alloy_sol_types::sol;

sol! {
    /// What the pools of both have.
    #[sol(abi)]
    interface IPair {
        function token0() returns (address);
        function token1() returns (address);
        function getReserves() returns (uint256 reserve0, uint256 reserve1, uint256 time);
        function mint(address to) returns (uint256 liquidity);
        function burn(address to) returns (uint256 amount0, uint256 amount1);
        function swap(uint256 amount0Out, uint256 amount1Out, address to, bytes data);
        function skim(address to);
        function sync();

        event Mint(address indexed sender, uint256 amount0, uint256 amount1);
    }

    #[sol(abi)]
    interface IV2 {
        function getPair(address tokenA, address tokenB) returns (address);
        function createPair(address tokenA, address tokenB) returns (address);
        function swapExactTokensForTokensSupportingFeeOnTransferTokens(uint256 amountIn, uint256 amountOutMin, address[] path, address to, uint256 deadline);
        function addLiquidity(address tokenA, address tokenB, uint256 amountADesired, uint256 amountBDesired, uint256 amountAMin, uint256 amountBMin, address to, uint256 deadline);
        function removeLiquidity(address tokenA, address tokenB, uint256 liquidity, uint256 amountAMin, uint256 amountBMin, address to, uint256 deadline);

        event Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to);
        event Burn(address indexed sender, uint256 amount0, uint256 amount1, address indexed to);
        event Sync(uint112 reserve0, uint112 reserve1);
    }

    #[sol(abi)]
    interface IAerodrome {
        struct Route { address from; address to; bool stable; address factory; }
        function getPool(address tokenA, address tokenB, bool stable) returns (address);
        function getFee(address pool, bool stable) returns (uint256 hundredthsOfAPercent);
        function swapExactTokensForTokensSupportingFeeOnTransferTokens(uint256 amountIn, uint256 amountOutMin, Route[] routes, address to, uint256 deadline);
        function addLiquidity(address tokenA, address tokenB, bool stable, uint256 amountADesired, uint256 amountBDesired, uint256 amountAMin, uint256 amountBMin, address to, uint256 deadline);
        function removeLiquidity(address tokenA, address tokenB, bool stable, uint256 liquidity, uint256 amountAMin, uint256 amountBMin, address to, uint256 deadline);
        function stable() returns (bool);
        function getAmountOut(uint256 amountIn, address tokenIn) returns (uint256);
        function poolFees() returns (address);
        function claimFees() returns (uint256 claimed0, uint256 claimed1);
        function index0() returns (uint256);
        function index1() returns (uint256);
        function supplyIndex0(address owner) returns (uint256);
        function supplyIndex1(address owner) returns (uint256);
        function claimable0(address owner) returns (uint256);
        function claimable1(address owner) returns (uint256);

        event Swap(address indexed sender, address indexed to, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out);
        event Burn(address indexed sender, address indexed to, uint256 amount0, uint256 amount1);
        event Sync(uint256 reserve0, uint256 reserve1);
        event Fees(address indexed sender, uint256 amount0, uint256 amount1);
        event Claim(address indexed sender, address indexed recipient, uint256 amount0, uint256 amount1);
    }
}
