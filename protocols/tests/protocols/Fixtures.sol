// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

interface IToken {
    function transfer(address to, uint256 value) external returns (bool);
}

interface IPool {
    function token0() external view returns (IToken);
    function token1() external view returns (IToken);
    function mint(address, int24, int24, uint128, bytes calldata) external returns (uint256, uint256);
}

/// Mints an exact liquidity, which the position manager cannot.
contract Minter {
    function mint(IPool pool, int24 lower, int24 upper, uint128 liquidity) external {
        pool.mint(address(this), lower, upper, liquidity, "");
    }

    function uniswapV3MintCallback(uint256 owed0, uint256 owed1, bytes calldata) external {
        IPool(msg.sender).token0().transfer(msg.sender, owed0);
        IPool(msg.sender).token1().transfer(msg.sender, owed1);
    }
}

/// Keeps each balance in the middle of a slot, between two other fields.
contract PackedToken {
    struct Holder {
        uint32 level;
        uint96 balance;
        uint32 rank;
    }

    mapping(address => Holder) public holders;
    uint8 public constant decimals = 9;
    string public constant symbol = "USDC";

    constructor() {
        holders[msg.sender] = Holder(7, 5, 9);
    }

    function balanceOf(address owner) external view returns (uint256) {
        return holders[owner].balance;
    }
}

/// Computes each balance from shares.
contract RebasingToken {
    mapping(address => uint256) shares;
    uint8 public constant decimals = 18;

    function balanceOf(address owner) external view returns (uint256) {
        return (shares[owner] * 11) / 10;
    }
}
