//! The contracts of Uniswap v3, and where those of its forks differ.

#![allow(clippy::too_many_arguments, reason = "`sol!` gives each event a constructor")]

use alloy_sol_types::sol;

sol! {
    #[sol(abi)]
    interface IPool {
        function token0() returns (address);
        function token1() returns (address);
        function fee() returns (uint24);
        function slot0() returns (uint160 sqrtPriceX96, int24 tick);
        function liquidity() returns (uint128);
        function feeGrowthGlobal0X128() returns (uint256);
        function feeGrowthGlobal1X128() returns (uint256);
        function tickSpacing() returns (int24);
        function initialize(uint160 sqrtPriceX96);
        function ticks(int24 tick) returns (uint128 gross, int128 net, uint256 outside0, uint256 outside1);
        function swap(address recipient, bool zeroForOne, int256 amountSpecified, uint160 sqrtPriceLimitX96, bytes data) returns (int256, int256);
        function uniswapV3SwapCallback(int256 amount0Delta, int256 amount1Delta, bytes data);

        event Initialize(uint160 sqrtPriceX96, int24 tick);
        event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick);
        event Mint(address sender, address indexed owner, int24 indexed tickLower, int24 indexed tickUpper, uint128 amount, uint256 amount0, uint256 amount1);
        event Flash(address indexed sender, address indexed recipient, uint256 amount0, uint256 amount1, uint256 paid0, uint256 paid1);
        event Burn(address indexed owner, int24 indexed tickLower, int24 indexed tickUpper, uint128 amount, uint256 amount0, uint256 amount1);
        event Collect(address indexed owner, address recipient, int24 indexed tickLower, int24 indexed tickUpper, uint128 amount0, uint128 amount1);
    }

    #[sol(abi)]
    interface IRouter {
        struct ExactInputSingleParams {
            address tokenIn;
            address tokenOut;
            uint24 fee;
            address recipient;
            uint256 amountIn;
            uint256 amountOutMinimum;
            uint160 sqrtPriceLimitX96;
        }
        function exactInputSingle(ExactInputSingleParams params) returns (uint256 amountOut);

        struct ExactInputParams {
            bytes path;
            address recipient;
            uint256 amountIn;
            uint256 amountOutMinimum;
        }
        function exactInput(ExactInputParams params) returns (uint256 amountOut);
    }
}

sol! {
    #[sol(abi)]
    interface IPositions {
        struct MintParams {
            address token0; address token1; uint24 fee; int24 tickLower; int24 tickUpper;
            uint256 amount0Desired; uint256 amount1Desired; uint256 amount0Min; uint256 amount1Min;
            address recipient; uint256 deadline;
        }
        struct DecreaseParams { uint256 tokenId; uint128 liquidity; uint256 amount0Min; uint256 amount1Min; uint256 deadline; }
        struct CollectParams { uint256 tokenId; address recipient; uint128 amount0Max; uint128 amount1Max; }
        function mint(MintParams params) returns (uint256 tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        function decreaseLiquidity(DecreaseParams params);
        function collect(CollectParams params);
        function burn(uint256 tokenId);
        function multicall(bytes[] data);
        function balanceOf(address owner) returns (uint256);
        function tokenOfOwnerByIndex(address owner, uint256 index) returns (uint256);
        function positions(uint256 tokenId) returns (
            uint96 nonce, address operator, address token0, address token1, uint24 fee, int24 tickLower, int24 tickUpper,
            uint128 liquidity, uint256 inside0, uint256 inside1, uint128 owed0, uint128 owed1
        );
        event IncreaseLiquidity(uint256 indexed tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        event DecreaseLiquidity(uint256 indexed tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        event Collect(uint256 indexed tokenId, address recipient, uint256 amount0, uint256 amount1);
    }
}

sol! {
    #[sol(abi)]
    interface IFactory {
        function getPool(address tokenA, address tokenB, uint24 fee) returns (address);
    }

    /// Uniswap's first router, which many forks have, takes a deadline. PancakeSwap's pools log their own cut.
    #[sol(abi)]
    interface IFork {
        struct SingleParams {
            address tokenIn; address tokenOut; uint24 fee; address recipient; uint256 deadline;
            uint256 amountIn; uint256 amountOutMinimum; uint160 sqrtPriceLimitX96;
        }
        struct PathParams { bytes path; address recipient; uint256 deadline; uint256 amountIn; uint256 amountOutMinimum; }
        function exactInputSingle(SingleParams params) returns (uint256 amountOut);
        function exactInput(PathParams params) returns (uint256 amountOut);

        event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick, uint128 protocolFeesToken0, uint128 protocolFeesToken1);
    }

    /// Slipstream has a tick spacing wherever Uniswap has a fee.
    #[sol(abi)]
    interface ISlipstream {
        struct SingleParams {
            address tokenIn; address tokenOut; int24 tickSpacing; address recipient; uint256 deadline;
            uint256 amountIn; uint256 amountOutMinimum; uint160 sqrtPriceLimitX96;
        }
        struct MintParams {
            address token0; address token1; int24 tickSpacing; int24 tickLower; int24 tickUpper;
            uint256 amount0Desired; uint256 amount1Desired; uint256 amount0Min; uint256 amount1Min;
            address recipient; uint256 deadline; uint160 sqrtPriceX96;
        }
        function exactInputSingle(SingleParams params) returns (uint256 amountOut);
        function mint(MintParams params) returns (uint256 tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        function getPool(address tokenA, address tokenB, int24 tickSpacing) returns (address);
        function tickSpacings() returns (int24[]);
    }
}
