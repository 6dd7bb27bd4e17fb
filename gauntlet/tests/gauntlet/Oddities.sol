// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

/// A token that may burn a twentieth of what is sent, and may refuse to change an allowance that is not zero.
contract OddToken {
    event Transfer(address indexed from, address indexed to, uint256 value);
    event Approval(address indexed owner, address indexed spender, uint256 value);

    string public constant symbol = "ODD";
    uint8 public constant decimals = 18;
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    bool isTaxed;
    bool isStrict;

    function set(bool taxed, bool strict) external {
        (isTaxed, isStrict) = (taxed, strict);
    }

    function approve(address spender, uint256 value) external returns (bool) {
        require(!isStrict || value == 0 || allowance[msg.sender][spender] == 0);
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
        uint256 tax = isTaxed ? value / 20 : 0;
        balanceOf[from] -= value;
        balanceOf[to] += value - tax;
        emit Transfer(from, to, value - tax);
        if (tax > 0) emit Transfer(from, address(this), tax);
        balanceOf[address(this)] += tax;
        return true;
    }
}

/// A hook of Uniswap v4 that sets each swap's fee to 2%.
contract Toll {
    struct Key { address currency0; address currency1; uint24 fee; int24 tickSpacing; address hooks; }
    struct Order { bool zeroForOne; int256 amount; uint160 limit; }
    uint24 constant OVERRIDE = 0x400000;

    function beforeSwap(address, Key calldata, Order calldata, bytes calldata) external pure returns (bytes4, int256, uint24) {
        return (this.beforeSwap.selector, 0, OVERRIDE | 20_000);
    }
}

/// It keeps ether for its depositors, and logs nothing but who may act for whom.
contract Bank {
    event Deputy(address indexed owner, address indexed deputy, bool may);

    mapping(address => uint256) public creditOf;
    mapping(address => mapping(address => bool)) public isDeputy;

    function deposit(address owner) external payable {
        creditOf[owner] += msg.value;
    }

    function withdraw(uint256 amount) external {
        creditOf[msg.sender] -= amount;
        payable(msg.sender).transfer(amount);
    }

    function appoint(address deputy, bool may) external {
        isDeputy[msg.sender][deputy] = may;
        emit Deputy(msg.sender, deputy, may);
    }
}
