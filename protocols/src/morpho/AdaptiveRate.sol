// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

struct Params { address loan; address collateral; address oracle; address model; uint256 lltv; }
struct Totals { uint128 supplied; uint128 supplyShares; uint128 borrowed; uint128 borrowShares; uint128 touchedAt; uint128 fee; }

/// Stands in for Morpho's adaptive curve, which its makers do not publish on npm, and gives its answers to the wei.
///
/// A market pays a quarter of its level with nothing lent, the level at 90% use, and four times it at full use. The level
/// itself drifts up while use is above 90% and down while it is below: at either end, by a factor of e^50 a year.
contract AdaptiveRate {
    address public constant MORPHO = 0xBBBBBbbBBb9cC5e90e3b3Af64bdAF62C37EEFFCb;
    int256 private constant ONE = 1e18;
    int256 private constant YEAR = 365 days;
    int256 private constant LN_2 = 0.693147180559945309e18;

    /// Each market's level, in interest a second.
    mapping(bytes32 => int256) public rateAtTarget;

    event BorrowRateUpdate(bytes32 indexed id, uint256 avgBorrowRate, uint256 rateAtTarget);

    /// The mean rate since the market was last touched.
    function borrowRateView(Params memory params, Totals memory totals) external view returns (uint256 rate) {
        (rate,) = since(rateAtTarget[keccak256(abi.encode(params))], totals);
    }

    function borrowRate(Params memory params, Totals memory totals) external returns (uint256 rate) {
        require(msg.sender == MORPHO, "not Morpho");
        bytes32 id = keccak256(abi.encode(params));
        (rate, rateAtTarget[id]) = since(rateAtTarget[id], totals);
        emit BorrowRateUpdate(id, rate, uint256(rateAtTarget[id]));
    }

    function since(int256 level, Totals memory totals) private view returns (uint256 meanRate, int256 levelNow) {
        int256 use = totals.supplied == 0 ? int256(0) : int256(uint256(totals.borrowed) * 1e18 / totals.supplied);
        // From -1 with nothing lent, through 0 at 90%, to 1 at full use.
        int256 strain = (use - 0.9e18) * ONE / (use > 0.9e18 ? int256(0.1e18) : int256(0.9e18));
        int256 drift = (50e18 / YEAR) * strain / ONE * int256(block.timestamp - totals.touchedAt);

        int256 mean = levelNow = level == 0 ? 0.04e18 / YEAR : level;
        if (level != 0 && drift != 0) {
            levelNow = drifted(level, drift);
            mean = (level + 2 * drifted(level, drift / 2) + levelNow) / 4;
        }
        int256 slope = strain < 0 ? int256(0.75e18) : int256(3e18);
        meanRate = uint256((ONE + slope * strain / ONE) * mean / ONE);
    }

    /// It stays between 0.1% and 200% a year. The power is 2^n times three terms of the series for what is left.
    function drifted(int256 level, int256 drift) private pure returns (int256) {
        // Beyond these, any level is at its bound.
        drift = drift > 20e18 ? int256(20e18) : drift < -20e18 ? int256(-20e18) : drift;
        int256 doublings = (drift + (drift < 0 ? -LN_2 : LN_2) / 2) / LN_2;
        int256 rest = drift - doublings * LN_2;
        int256 power = ONE + rest + rest * rest / ONE / 2;
        level = level * (doublings < 0 ? power >> uint256(-doublings) : power << uint256(doublings)) / ONE;
        return level < 0.001e18 / YEAR ? 0.001e18 / YEAR : level > 2e18 / YEAR ? 2e18 / YEAR : level;
    }
}
