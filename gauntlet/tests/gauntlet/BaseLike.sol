// SPDX-License-Identifier: MIT OR Apache-2.0
// What Base has and the replica lacks, for the world in `base_like.rs`.
pragma solidity ^0.8.0;

interface IPool {
    function token0() external view returns (Coin);
    function token1() external view returns (Coin);
    function mint(address owner, int24 lower, int24 upper, uint128 amount, bytes calldata data) external;
}

interface IFeed {
    function latestAnswer() external view returns (int256);
}

contract Coin {
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    uint256 public totalSupply;
    string public symbol;
    uint8 public constant decimals = 18;

    event Transfer(address indexed from, address indexed to, uint256 value);
    event Approval(address indexed owner, address indexed spender, uint256 value);

    function setSymbol(string calldata text) external {
        symbol = text;
    }

    function approve(address spender, uint256 value) external returns (bool) {
        allowance[msg.sender][spender] = value;
        emit Approval(msg.sender, spender, value);
        return true;
    }

    function transfer(address to, uint256 value) external returns (bool) {
        return move(msg.sender, to, value);
    }

    function transferFrom(address from, address to, uint256 value) external returns (bool) {
        allowance[from][msg.sender] -= value;
        return move(from, to, value);
    }

    function move(address from, address to, uint256 value) private returns (bool) {
        balanceOf[from] -= value;
        balanceOf[to] += value;
        emit Transfer(from, to, value);
        return true;
    }
}

/// Opens positions inside each other, so that every tick around the middle is in use.
contract Provider {
    function fill(IPool pool, int24 middle, int24 spacing, int24 first, int24 end, uint128 liquidity) external {
        for (int24 n = first; n < end; n++) {
            pool.mint(address(this), middle - n * spacing, middle + (n + 1) * spacing, liquidity, "");
        }
    }

    function uniswapV3MintCallback(uint256 owed0, uint256 owed1, bytes calldata) external {
        IPool(msg.sender).token0().transfer(msg.sender, owed0);
        IPool(msg.sender).token1().transfer(msg.sender, owed1);
    }
}

/// Another feed's price times a rate in percent. It does not say which feed.
contract OpaqueAdapter {
    IFeed internal immutable feed;
    int256 private immutable percent;
    uint8 public constant decimals = 8;

    constructor(IFeed base, int256 rate) {
        feed = base;
        percent = rate;
    }

    function latestAnswer() external view returns (int256) {
        return feed.latestAnswer() * percent / 100;
    }
}

contract RateAdapter is OpaqueAdapter {
    constructor(IFeed base, int256 rate) OpaqueAdapter(base, rate) {}

    function BASE_TO_USD_AGGREGATOR() external view returns (IFeed) {
        return feed;
    }
}

contract StableAdapter is OpaqueAdapter {
    constructor(IFeed base, int256 rate) OpaqueAdapter(base, rate) {}

    function ASSET_TO_USD_AGGREGATOR() external view returns (IFeed) {
        return feed;
    }
}

contract OneDollar {
    uint8 public constant decimals = 8;
    int256 public constant latestAnswer = 1e8;
}

/// Stands in front of Aave v3.0's pool, and adds the later rule on dust for a loan of one debt and one collateral.
contract DustRule {
    address private immutable pool;

    error MustNotLeaveDust();

    constructor(address implementation) {
        pool = implementation;
    }

    function liquidationCall(address, address, address user, uint256, bool) external {
        pass(msg.data);
        bytes memory account = pass(abi.encodeWithSignature("getUserAccountData(address)", user));
        (uint256 collateral, uint256 debt) = abi.decode(account, (uint256, uint256));
        if (collateral > 0 && debt > 0 && (collateral < 1000e8 || debt < 1000e8)) revert MustNotLeaveDust();
    }

    fallback(bytes calldata data) external returns (bytes memory) {
        return pass(data);
    }

    function pass(bytes memory data) private returns (bytes memory) {
        (bool ok, bytes memory output) = pool.delegatecall(data);
        if (!ok) {
            assembly {
                revert(add(output, 32), mload(output))
            }
        }
        return output;
    }
}
