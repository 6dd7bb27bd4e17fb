// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.27;

interface Vm {
    function startBroadcast() external;
}

contract Counter {
    uint256 public count;

    constructor(uint256 start) {
        count = start;
    }

    function add(uint256 amount) external {
        count += amount;
    }
}

contract Deploy {
    Vm constant vm = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));

    function run(bytes32 salt, uint256 start, uint256 amount) external {
        vm.startBroadcast();
        Counter counter = new Counter{salt: salt}(start);
        counter.add(amount);
    }
}
