import pickle
import random
from decimal import Decimal
from fractions import Fraction

import numpy

from gauntlet import Amount


def test_it_mixes_with_floats_by_their_digits():
    tenth = Amount("0.1")
    assert [tenth * 3.0, 0.2 + tenth, 0.4 - tenth, 0.03 / tenth, tenth * numpy.float64(3)] == [Decimal("0.3")] * 5
    assert tenth == 0.1 and tenth >= 0.1 and not tenth < 0.1
    assert type(-abs(tenth / 3) * 0.5) is Amount and type(pickle.loads(pickle.dumps(tenth))) is Amount
    assert round(tenth / 3, 2) * 0.5 == tenth.quantize(tenth) * 0.15 and round(tenth) == 0
    assert {tenth: 1}[Decimal("0.1")] == 1


def test_its_float_is_never_more_and_hardly_less():
    draws = random.Random(0)
    texts = [f"{draws.randrange(10**4)}.{draws.randrange(10**18):018}" for _ in range(5_000)]
    for text in [*texts, "0.999999999999999999", "0.1", "250"]:
        assert 0 <= Fraction(text) - Fraction(repr(float(Amount(text)))) < Fraction(text) / 10**15
    assert float(Amount("0.1")) == 0.1
