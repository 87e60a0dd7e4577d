import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxtex.core import tiling


def test_buckets_are_few_and_waste_under_half():
    lengths = np.arange(65, 5000)
    sides = np.array([tiling.bucket(int(length)) for length in lengths])
    assert ((lengths <= sides) & (sides < 1.5 * lengths)).all()
    assert len(set(sides)) == 13


@given(st.tuples(*[st.integers(1, 700)] * 2), st.integers(0, 40), st.sampled_from([1, 4]))
def test_tiles_cover_each_pixel_once_with_their_margin(shape, margin, align):
    covered = np.zeros(shape, int)
    for region, keep, read in tiling.overlapping(shape, 128, margin, align):
        covered[region] += 1
        for length, answered, kept, seen in zip(shape, region, keep, read, strict=True):
            assert (seen.start + kept.start, seen.start + kept.stop) == (
                answered.start,
                answered.stop,
            )
            assert seen.start % align == 0
            assert seen.start <= max(answered.start - margin, 0)
            assert seen.stop >= min(answered.stop + margin, length)
    assert (covered == 1).all()
