// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.0;

interface Token {
    function balanceOf(address owner) external view returns (uint256);
    function transfer(address to, uint256 amount) external returns (bool);
    function transferFrom(address from, address to, uint256 amount) external returns (bool);
}

/// A constant-product pool with a fee of 0.3%. Its reserves are its balances, and its deployer has its first shares.
contract Pair {
    Token public immutable first;
    Token public immutable second;
    uint256 public totalShares = 1e24;
    mapping(address => uint256) public sharesOf;

    event Swapped(address indexed trader, bool sellsFirst, uint256 amountIn, uint256 amountOut);
    event Joined(address indexed owner, uint256 firstIn, uint256 secondIn);
    event Left(address indexed owner, uint256 firstOut, uint256 secondOut);

    error TooLittleOut(uint256 amountOut);

    constructor(Token first_, Token second_) {
        first = first_;
        second = second_;
        sharesOf[msg.sender] = totalShares;
    }

    function pairReserves() public view returns (uint256 ofFirst, uint256 ofSecond) {
        return (first.balanceOf(address(this)), second.balanceOf(address(this)));
    }

    function swap(bool sellsFirst, uint256 amountIn, uint256 minOut) external {
        (Token sold, Token bought) = sellsFirst ? (first, second) : (second, first);
        uint256 counted = amountIn * 997;
        uint256 amountOut = bought.balanceOf(address(this)) * counted / (sold.balanceOf(address(this)) * 1000 + counted);
        if (amountOut < minOut) revert TooLittleOut(amountOut);
        require(sold.transferFrom(msg.sender, address(this), amountIn) && bought.transfer(msg.sender, amountOut));
        emit Swapped(msg.sender, sellsFirst, amountIn, amountOut);
    }

    /// Takes `firstIn`, and as much of the second token as keeps the price.
    function join(uint256 firstIn) external {
        (uint256 ofFirst, uint256 ofSecond) = pairReserves();
        uint256 secondIn = (firstIn * ofSecond + ofFirst - 1) / ofFirst;
        uint256 shares = totalShares * firstIn / ofFirst;
        sharesOf[msg.sender] += shares;
        totalShares += shares;
        require(first.transferFrom(msg.sender, address(this), firstIn));
        require(second.transferFrom(msg.sender, address(this), secondIn));
        emit Joined(msg.sender, firstIn, secondIn);
    }

    function leave(uint256 shares) external {
        (uint256 ofFirst, uint256 ofSecond) = pairReserves();
        uint256 firstOut = ofFirst * shares / totalShares;
        uint256 secondOut = ofSecond * shares / totalShares;
        sharesOf[msg.sender] -= shares;
        totalShares -= shares;
        require(first.transfer(msg.sender, firstOut) && second.transfer(msg.sender, secondOut));
        emit Left(msg.sender, firstOut, secondOut);
    }
}
