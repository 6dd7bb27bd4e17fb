// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

import {IMorpho, Market, MarketParams} from "src/interfaces/IMorpho.sol";
import {MorphoBalancesLib} from "src/libraries/periphery/MorphoBalancesLib.sol";

interface IAsset {
    function approve(address spender, uint256 value) external returns (bool);
    function transferFrom(address from, address to, uint256 value) external returns (bool);
}

/// Stands in for Morpho's adaptive rate model, which is not on npm. Its curve stays where it starts:
/// 1.25% a year with nothing lent, 5% at 90% use, and 20% at full use.
contract RateModel {
    function borrowRateView(MarketParams memory, Market memory market) public pure returns (uint256) {
        uint256 use = market.totalSupplyAssets == 0 ? 0 : (uint256(market.totalBorrowAssets) * 1e18) / market.totalSupplyAssets;
        uint256 yearly = use <= 0.9e18 ? 0.0125e18 + use / 24 : 0.05e18 + ((use - 0.9e18) * 3) / 2;
        return yearly / 365 days;
    }

    function borrowRate(MarketParams memory params, Market memory market) external pure returns (uint256) {
        return borrowRateView(params, market);
    }
}

/// Stands in for an ERC-4626 vault: it lends all that it is given in one Morpho market.
contract LendingVault {
    string public constant symbol = "vUSDC";
    uint8 public constant decimals = 18;
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;
    IMorpho private immutable morpho;
    MarketParams private market;

    event Transfer(address indexed from, address indexed to, uint256 value);
    event Deposit(address indexed sender, address indexed owner, uint256 assets, uint256 shares);
    event Withdraw(address indexed sender, address indexed receiver, address indexed owner, uint256 assets, uint256 shares);

    constructor(IMorpho morpho_, MarketParams memory market_) {
        morpho = morpho_;
        market = market_;
        IAsset(market_.loanToken).approve(address(morpho_), type(uint256).max);
    }

    function asset() public view returns (address) {
        return market.loanToken;
    }

    function totalAssets() public view returns (uint256) {
        return MorphoBalancesLib.expectedSupplyAssets(morpho, market, address(this));
    }

    function convertToAssets(uint256 shares) public view returns (uint256) {
        return (shares * (totalAssets() + 1)) / (totalSupply + 1e12);
    }

    function convertToShares(uint256 assets) public view returns (uint256) {
        return (assets * (totalSupply + 1e12)) / (totalAssets() + 1);
    }

    function transfer(address to, uint256 shares) external returns (bool) {
        balanceOf[msg.sender] -= shares;
        balanceOf[to] += shares;
        emit Transfer(msg.sender, to, shares);
        return true;
    }

    function deposit(uint256 assets, address receiver) external returns (uint256 shares) {
        shares = convertToShares(assets);
        IAsset(asset()).transferFrom(msg.sender, address(this), assets);
        morpho.supply(market, assets, 0, address(this), "");
        totalSupply += shares;
        balanceOf[receiver] += shares;
        emit Transfer(address(0), receiver, shares);
        emit Deposit(msg.sender, receiver, assets, shares);
    }

    function withdraw(uint256 assets, address receiver, address owner) external returns (uint256 shares) {
        shares = (assets * (totalSupply + 1e12) + totalAssets()) / (totalAssets() + 1);
        pay(assets, shares, receiver, owner);
    }

    function redeem(uint256 shares, address receiver, address owner) external returns (uint256 assets) {
        assets = convertToAssets(shares);
        pay(assets, shares, receiver, owner);
    }

    function pay(uint256 assets, uint256 shares, address receiver, address owner) private {
        require(owner == msg.sender && shares <= balanceOf[owner], "that is more than the caller has in the vault");
        totalSupply -= shares;
        balanceOf[owner] -= shares;
        morpho.withdraw(market, assets, 0, address(this), receiver);
        emit Transfer(owner, address(0), shares);
        emit Withdraw(msg.sender, receiver, owner, assets, shares);
    }
}
