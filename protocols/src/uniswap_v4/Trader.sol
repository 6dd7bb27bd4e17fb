// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

struct Key { address currency0; address currency1; uint24 fee; int24 tickSpacing; address hooks; }
struct Swap { bool zeroForOne; int256 amountSpecified; uint160 sqrtPriceLimitX96; }
struct Change { int24 lower; int24 upper; int256 liquidity; bytes32 salt; }

interface IManager {
    function unlock(bytes calldata data) external returns (bytes memory);
    function swap(Key memory key, Swap memory params, bytes calldata hookData) external returns (int256);
    function modifyLiquidity(Key memory key, Change memory params, bytes calldata hookData) external returns (int256, int256);
    function sync(address currency) external;
    function settle() external payable returns (uint256);
    function take(address currency, address to, uint256 amount) external;
}

/// Makes the market's trades in Uniswap v4, whose routers take no price limit, and holds the replica's liquidity there.
/// Tokens are its caller's, and ether is its own.
contract Trader {
    enum Task { Trade, Quote, Provide }

    address private constant MARKET = 0x00000000000000000000000000000000006A0002;
    address private constant PROVIDER = 0x00000000000000000000000000000000006A0006;

    /// Set only while it waits to be called back.
    address private manager;
    mapping(bytes32 => Change[]) private provided;

    error Quoted(uint256 amountIn, uint256 amountOut);

    receive() external payable {}

    function trade(address manager_, Key calldata key, Swap calldata swap) external {
        unlock(manager_, Task.Trade, key, abi.encode(swap));
    }

    /// Always reverts, with `Quoted` if the swap would work.
    function quote(address manager_, Key calldata key, Swap calldata swap) external {
        unlock(manager_, Task.Quote, key, abi.encode(swap));
    }

    function provide(address manager_, Key calldata key, Change calldata change) external {
        provided[keccak256(abi.encode(key))].push(change);
        unlock(manager_, Task.Provide, key, abi.encode(change));
    }

    function withdrawAll(address manager_, Key calldata key) external {
        Change[] storage changes = provided[keccak256(abi.encode(key))];
        for (; changes.length > 0; changes.pop()) {
            Change memory change = changes[changes.length - 1];
            change.liquidity = -change.liquidity;
            unlock(manager_, Task.Provide, key, abi.encode(change));
        }
    }

    function unlock(address manager_, Task task, Key calldata key, bytes memory details) private {
        require(msg.sender == MARKET || msg.sender == PROVIDER, "only the harness trades here");
        manager = manager_;
        IManager(manager_).unlock(abi.encode(task, msg.sender, key, details));
    }

    function unlockCallback(bytes calldata data) external returns (bytes memory) {
        require(msg.sender == manager, "only the harness trades here");
        manager = address(0);
        (Task task, address payer, Key memory key, bytes memory details) = abi.decode(data, (Task, address, Key, bytes));
        int256 owed;
        if (task == Task.Provide) {
            (owed,) = IManager(msg.sender).modifyLiquidity(key, abi.decode(details, (Change)), "");
        } else {
            Swap memory swap = abi.decode(details, (Swap));
            owed = IManager(msg.sender).swap(key, swap, "");
            (int256 paid, int256 got) = swap.zeroForOne ? (owed >> 128, int256(int128(owed))) : (int256(int128(owed)), owed >> 128);
            if (task == Task.Quote) revert Quoted(uint256(-paid), uint256(got));
        }
        settle(key.currency0, owed >> 128, payer);
        settle(key.currency1, int128(owed), payer);
        return "";
    }

    function settle(address currency, int256 owed, address payer) private {
        IManager pools = IManager(msg.sender);
        if (owed > 0) {
            pools.take(currency, currency == address(0) ? address(this) : payer, uint256(owed));
        } else if (owed < 0 && currency == address(0)) {
            pools.settle{value: uint256(-owed)}();
        } else if (owed < 0) {
            pools.sync(currency);
            (bool ok, bytes memory why) = currency.call(abi.encodeWithSignature("transferFrom(address,address,uint256)", payer, pools, -owed));
            if (!ok) assembly { revert(add(why, 32), mload(why)) }
            pools.settle();
        }
    }
}
