// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

interface IToken {
    function balanceOf(address owner) external view returns (uint256);
    function transfer(address to, uint256 value) external returns (bool);
    function transferFrom(address from, address to, uint256 value) external returns (bool);
}

/// A small vault with a planted bug: a transfer to oneself doubles the shares that are sent.
contract Vault {
    uint8 public constant decimals = 6;
    IToken public immutable asset;
    uint256 public immutable cap;
    mapping(address => uint256) public balanceOf;

    event Transfer(address indexed from, address indexed to, uint256 value);
    event Deposit(address indexed sender, address indexed owner, uint256 assets, uint256 shares);
    event Withdraw(address indexed sender, address indexed receiver, address indexed owner, uint256 assets, uint256 shares);
    event Noted(string note);
    error OverCap(uint256 cap);

    constructor(IToken asset_, uint256 cap_) {
        asset = asset_;
        cap = cap_;
    }

    function convertToAssets(uint256 shares) external pure returns (uint256) {
        return shares;
    }

    function note(string calldata text) external {
        emit Noted(text);
    }

    function deposit(uint256 assets, address receiver) external {
        if (assets > cap) revert OverCap(cap);
        asset.transferFrom(msg.sender, address(this), assets);
        balanceOf[receiver] += assets;
        emit Transfer(address(0), receiver, assets);
        emit Deposit(msg.sender, receiver, assets, assets);
    }

    function withdraw(uint256 assets, address receiver, address owner) public {
        require(owner == msg.sender, "not the owner");
        balanceOf[owner] -= assets;
        asset.transfer(receiver, assets);
        emit Transfer(owner, address(0), assets);
        emit Withdraw(msg.sender, receiver, owner, assets, assets);
    }

    function redeem(uint256 shares, address receiver, address owner) external {
        withdraw(shares, receiver, owner);
    }

    function transfer(address to, uint256 shares) external returns (bool) {
        (uint256 mine, uint256 theirs) = (balanceOf[msg.sender], balanceOf[to]);
        balanceOf[msg.sender] = mine - shares;
        balanceOf[to] = theirs + shares;
        emit Transfer(msg.sender, to, shares);
        return true;
    }
}
