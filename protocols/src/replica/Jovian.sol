// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

/// Optimism's package ends at Fjord. These stand in front of its contracts, with what has been added since.
abstract contract Front {
    fallback(bytes calldata input) external returns (bytes memory output) {
        // The package's code is at the address that follows from this one.
        address behind = address(uint160(uint256(keccak256(abi.encodePacked("behind", address(this))))));
        bool ok;
        (ok, output) = behind.delegatecall(input);
        if (!ok) assembly { revert(add(output, 32), mload(output)) }
    }
}

contract JovianL1Block is Front {
    uint256[8] private ofFjord;
    uint64 public operatorFeeConstant;
    uint32 public operatorFeeScalar;
    uint16 public daFootprintGasScalar;
}

contract JovianGasPriceOracle is Front {
    bool public constant isIsthmus = true;
    bool public constant isJovian = true;

    function getOperatorFee(uint256 gasUsed) external view returns (uint256) {
        JovianL1Block l1 = JovianL1Block(0x4200000000000000000000000000000000000015);
        return gasUsed * l1.operatorFeeScalar() * 100 + l1.operatorFeeConstant();
    }
}
