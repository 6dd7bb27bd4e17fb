// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

/// One call. Where `token` is set, the word at `offset` of its data becomes the runner's balance of that token.
struct Step {
    address to;
    bytes data;
    bool sendsEther;
    address token;
    uint256 offset;
}

/// Takes a flash loan for the leverage tools, and runs their steps in it. It keeps nothing between calls, and the tools
/// take back any authority that they give it.
contract FlashRunner {
    receive() external payable {}

    function run(Step[] memory steps) public {
        for (uint256 i = 0; i < steps.length; i++) {
            Step memory step = steps[i];
            bytes memory data = step.data;
            if (step.token != address(0)) {
                (, bytes memory held) = step.token.staticcall(abi.encodeWithSignature("balanceOf(address)", this));
                uint256 amount = abi.decode(held, (uint256));
                if (amount == 0) continue;
                uint256 offset = step.offset;
                assembly { mstore(add(add(data, 32), offset), amount) }
            }
            (bool ok, bytes memory why) = step.to.call{value: step.sendsEther ? address(this).balance : 0}(data);
            if (!ok) assembly { revert(add(why, 32), mload(why)) }
        }
    }

    function executeOperation(address, uint256, uint256, address, bytes calldata steps) external returns (bool) {
        run(abi.decode(steps, (Step[])));
        return true;
    }

    function executeOperation(address[] calldata, uint256[] calldata, uint256[] calldata, address, bytes calldata steps)
        external
        returns (bool)
    {
        run(abi.decode(steps, (Step[])));
        return true;
    }

    function onMorphoFlashLoan(uint256, bytes calldata steps) external {
        run(abi.decode(steps, (Step[])));
    }
}
