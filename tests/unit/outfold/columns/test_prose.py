import numpy as np
import pyarrow as pa

from outfold.columns.texts import bag_of, is_prose
from outfold.tables.labels import Labels

ROWS = 3000
RNG = np.random.default_rng(0)
WORDS = RNG.integers(0, 300, (ROWS, 8))


def test_prose_is_told_from_names_and_codes_in_any_script():
    def labels(cells):
        return Labels(np.arange(len(cells)), pa.array(cells))

    assert is_prose(
        labels([" ".join("abcdefghij"[n % 10] * 3 for n in row) + str(row) for row in WORDS])
    )
    assert is_prose(labels(["".join(chr(0x4E00 + n) for n in row) for row in WORDS]))
    assert not is_prose(labels([f"user-{n:06d}-{n * 7:x}" for n in range(500)]))
    bag, lengths = bag_of(
        Labels(np.array([0, -1, 1]), pa.array(["Très BON, très!", "très bon très !"])), 0
    )
    assert lengths.tolist() == [4, 0, 4]
    assert bag.take(np.array([0])).terms.tolist() == bag.take(np.array([2])).terms.tolist()
