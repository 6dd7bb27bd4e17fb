//! The contracts of Uniswap v4, and Gauntlet's own `Trader.sol`.

#![allow(clippy::too_many_arguments, reason = "`sol!` gives each event a constructor")]

use alloy_sol_types::sol;

sol! {
    #[derive(Copy, PartialEq, Eq)]
    struct Key { address currency0; address currency1; uint24 fee; int24 tickSpacing; address hooks; }
    struct SwapParams { bool zeroForOne; int256 amountSpecified; uint160 sqrtPriceLimitX96; }
    struct Change { int24 tickLower; int24 tickUpper; int256 liquidityDelta; bytes32 salt; }
    struct ExactInputSingle { Key key; bool zeroForOne; uint128 amountIn; uint128 amountOutMinimum; bytes hookData; }

    #[sol(abi)]
    interface IManager {
        function initialize(Key key, uint160 sqrtPriceX96) returns (int24 tick);
        function unlock(bytes data) returns (bytes);
        function swap(Key key, SwapParams params, bytes hookData) returns (int256 delta);
        function modifyLiquidity(Key key, Change params, bytes hookData) returns (int256 delta, int256 fees);
        function donate(Key key, uint256 amount0, uint256 amount1, bytes hookData) returns (int256 delta);

        event Initialize(bytes32 indexed id, address indexed currency0, address indexed currency1, uint24 fee, int24 tickSpacing, address hooks, uint160 sqrtPriceX96, int24 tick);
        event ModifyLiquidity(bytes32 indexed id, address indexed sender, int24 tickLower, int24 tickUpper, int256 liquidityDelta, bytes32 salt);
        event Swap(bytes32 indexed id, address indexed sender, int128 amount0, int128 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick, uint24 fee);
        event Donate(bytes32 indexed id, address indexed sender, uint256 amount0, uint256 amount1);
        event Transfer(address caller, address indexed from, address indexed to, uint256 indexed id, uint256 amount);
    }

    #[sol(abi)]
    interface IPositions {
        function modifyLiquidities(bytes unlockData, uint256 deadline);
        function nextTokenId() returns (uint256);
        function getPoolAndPositionInfo(uint256 tokenId) returns (Key key, uint256 info);
        function poolKeys(bytes25 poolId) returns (Key key);
    }

    #[sol(abi)]
    interface ITrader {
        function trade(address manager, Key key, SwapParams swap);
        function quote(address manager, Key key, SwapParams swap);
        function provide(address manager, Key key, Change change);
        function withdrawAll(address manager, Key key);

        error Quoted(uint256 amountIn, uint256 amountOut);
    }
}

/// What Gauntlet never calls. The manager's come first, then the position manager's and the hooks'.
pub(super) const OTHER_SIGNATURES: &[&str] = &[
    "unlockCallback(bytes data) returns (bytes)",
    "sync(address currency)",
    "settle() returns (uint256 paid)",
    "settleFor(address recipient) returns (uint256 paid)",
    "take(address currency, address to, uint256 amount)",
    "clear(address currency, uint256 amount)",
    "mint(address to, uint256 id, uint256 amount)",
    "burn(address from, uint256 id, uint256 amount)",
    "extsload(bytes32 slot) returns (bytes32)",
    "extsload(bytes32 start, uint256 count) returns (bytes32[])",
    "exttload(bytes32 slot) returns (bytes32)",
    "updateDynamicLPFee((address,address,uint24,int24,address) key, uint24 fee)",
    "initializePool((address,address,uint24,int24,address) key, uint160 sqrtPriceX96) returns (int24 tick)",
    "multicall(bytes[] data)",
    "beforeInitialize(address sender, (address,address,uint24,int24,address) key, uint160 sqrtPriceX96)",
    "afterInitialize(address sender, (address,address,uint24,int24,address) key, uint160 sqrtPriceX96, int24 tick)",
    "beforeSwap(address sender, (address,address,uint24,int24,address) key, (bool,int256,uint160) params, bytes hookData)",
    "afterSwap(address sender, (address,address,uint24,int24,address) key, (bool,int256,uint160) params, int256 delta, bytes hookData)",
    "error CurrencyNotSettled()",
    "error PoolNotInitialized()",
    "error PoolAlreadyInitialized()",
    "error HookAddressNotValid(address hooks)",
    "error InvalidHookResponse()",
    "error WrappedError(address target, bytes4 selector, bytes reason, bytes details)",
    "error SwapAmountCannotBeZero()",
    "error PriceLimitAlreadyExceeded(uint160 price, uint160 limit)",
    "error MaximumAmountExceeded(uint128 maximum, uint128 requested)",
    "error MinimumAmountInsufficient(uint128 minimum, uint128 received)",
    "error NotApproved(address caller)",
    "error DeadlinePassed(uint256 deadline)",
    "error DeltaNotNegative(address currency)",
    "error DeltaNotPositive(address currency)",
    "error CannotUpdateEmptyPosition()",
];
