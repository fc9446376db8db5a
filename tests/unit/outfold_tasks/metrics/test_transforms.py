import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold_tasks.metrics import transforms


@given(
    st.sampled_from(list(transforms.POWERS)),
    st.sampled_from([1e-6, 1, 1e9]),
    st.booleans(),
    st.booleans(),
)
def test_transforms_are_monotone_and_reversible(name, scale, signed, standardise):
    target = np.sort(np.r_[0, np.random.default_rng(0).lognormal(size=50) - signed]) * scale
    transform = transforms.fit(name, 2 * scale, target)
    transform = transform.standardised(target) if standardise else transform
    assert (np.diff(transform.forward(target)) > 0).all()
    assert transform.backward(transform.forward(target)) == pytest.approx(target, abs=1e-9 * scale)
