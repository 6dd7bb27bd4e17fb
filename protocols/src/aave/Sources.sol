// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

// Stand-ins for the adapters that Aave has in front of some feeds on Base. The replica writes their storage.

interface IFeed {
    function latestAnswer() external view returns (int256);
}

abstract contract Source {
    uint8 public constant decimals = 8;
}

/// Another token's price times an exchange rate, which a depeg does not move.
contract RateSource is Source {
    IFeed public BASE_TO_USD_AGGREGATOR;
    int256 public getRatio;

    function latestAnswer() external view returns (int256) {
        return BASE_TO_USD_AGGREGATOR.latestAnswer() * getRatio / 1e18;
    }
}

contract CappedSource is Source {
    IFeed public ASSET_TO_USD_AGGREGATOR;
    int256 public constant getPriceCap = 1.04e8;

    function latestAnswer() external view returns (int256 answer) {
        answer = ASSET_TO_USD_AGGREGATOR.latestAnswer();
        if (answer > getPriceCap) answer = getPriceCap;
    }
}

contract DollarSource is Source {
    int256 public constant latestAnswer = 1e8;
}
