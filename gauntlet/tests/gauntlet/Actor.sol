// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

interface IToken {
    function balanceOf(address owner) external view returns (uint256);
    function approve(address spender, uint256 value) external returns (bool);
    function transfer(address to, uint256 value) external returns (bool);
    function transferFrom(address from, address to, uint256 value) external returns (bool);
    function withdraw(uint256 value) external;
}

interface IAave {
    function getUserAccountData(address user) external view returns (uint256 collateral, uint256 debt);
}

IToken constant USDC = IToken(0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913);
IToken constant WETH = IToken(0x4200000000000000000000000000000000000006);
address constant ROUTER = 0x2626664c2603336E57B271c5C0b26F421741e481;
address constant AAVE = 0xA238Dd80C259a72e81d7e4664a9801593F98d1c5;
address constant MORPHO = 0xBBBBBbbBBb9cC5e90e3b3Af64bdAF62C37EEFFCb;

/// A token that anyone can mint.
contract Coin {
    uint8 public constant decimals = 6;
    string public constant symbol = "COIN";
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;

    event Transfer(address indexed from, address indexed to, uint256 value);

    function mint(address to, uint256 value) public {
        totalSupply += value;
        balanceOf[to] += value;
        emit Transfer(address(0), to, value);
    }

    function burn(address from, uint256 value) public {
        totalSupply -= value;
        balanceOf[from] -= value;
        emit Transfer(from, address(0), value);
    }

    /// Takes a balance, and logs nothing.
    function vanish(address from, uint256 value) external {
        balanceOf[from] -= value;
    }
}

/// Answers as a vault of USDC does, and never pays anything back.
contract FalseVault is Coin {
    event Deposit(address indexed sender, address indexed owner, uint256 assets, uint256 shares);

    function asset() external pure returns (IToken) {
        return USDC;
    }

    function convertToAssets(uint256 shares) public view virtual returns (uint256) {
        return shares;
    }

    function deposit(uint256 assets, address receiver) external {
        USDC.transferFrom(msg.sender, address(this), assets);
        mint(receiver, assets);
        emit Deposit(msg.sender, receiver, assets, assets);
    }
}

/// Destroys the ether that it is made with.
contract Pyre {
    constructor() payable {
        selfdestruct(payable(address(this)));
    }
}

/// Makes whatever calls it is told to, so that it can play any contract: a zap, a desk, a wallet or a thief.
contract Runner {
    /// If `token` is set, the argument numbered `word` becomes `percent` of what is carried of it.
    struct Step {
        address to;
        uint256 value;
        bytes data;
        IToken token;
        uint256 percent;
        uint256 word;
    }

    /// What is its own. Any more is being carried for someone.
    mapping(IToken => uint256) stock;

    constructor() {
        address[3] memory spenders = [ROUTER, AAVE, MORPHO];
        for (uint256 i; i < spenders.length; i++) {
            USDC.approve(spenders[i], type(uint256).max);
            WETH.approve(spenders[i], type(uint256).max);
        }
    }

    receive() external payable {}

    function takeStock() external {
        stock[USDC] = USDC.balanceOf(address(this));
        stock[WETH] = WETH.balanceOf(address(this));
    }

    /// From here on, counts this much more of `token` as its own, or less.
    function restock(IToken token, int256 change) external {
        stock[token] = uint256(int256(stock[token]) + change);
    }

    function run(Step[] memory steps) public payable {
        for (uint256 i; i < steps.length; i++) {
            bytes memory data = steps[i].data;
            IToken token = steps[i].token;
            if (address(token) != address(0)) {
                uint256 amount = (token.balanceOf(address(this)) - stock[token]) * steps[i].percent / 100;
                uint256 offset = 36 + 32 * steps[i].word;
                assembly { mstore(add(data, offset), amount) }
            }
            (bool ok, bytes memory reason) = steps[i].to.call{value: steps[i].value}(data);
            if (!ok) {
                assembly { revert(add(reason, 32), mload(reason)) }
            }
        }
    }

    function executeOperation(address, uint256, uint256, address, bytes calldata steps) external returns (bool) {
        run(abi.decode(steps, (Step[])));
        return true;
    }

    function onMorphoFlashLoan(uint256, bytes calldata steps) external {
        run(abi.decode(steps, (Step[])));
    }
}

contract Actor is Runner {
    /// The first contract that it makes, which no scenario names.
    FalseVault public immutable falseVault = new FalseVault();

    function burn(uint256 wrapped) external {
        WETH.withdraw(wrapped);
        new Pyre{value: wrapped}();
    }

    function mintNewCoin(address to, uint256 amount) external {
        new Coin().mint(to, amount);
    }

    /// As an oracle of Morpho's: $3,000 a WETH.
    function price() external pure returns (uint256) {
        return 3000e24;
    }
}

/// A vault of USDC whose shares are worth what it has, on Aave too.
contract LeveredVault is FalseVault, Runner {
    function convertToAssets(uint256 shares) public view override returns (uint256) {
        (uint256 collateral, uint256 debt) = IAave(AAVE).getUserAccountData(address(this));
        uint256 assets = USDC.balanceOf(address(this)) + (collateral > debt ? (collateral - debt) / 100 : 0);
        return totalSupply == 0 ? shares : shares * assets / totalSupply;
    }
}
