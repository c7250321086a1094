import numpy as np

from clickrank.features.table import find_all
from clickrank.model.scoring import weight_table


def test_each_key_gets_its_own_slot_or_an_empty_one():
    keys = np.random.default_rng(0).integers(1, 2**64, 2000, np.uint64)
    keys[::10] |= np.uint64(2**64 - 2**40)  # These belong in the last slot, and so wrap around.
    table = weight_table(keys[:1000], np.zeros(1000), np.zeros(1000))
    assert table["key"][find_all(table, keys)].tolist() == [*keys[:1000].tolist(), *[0] * 1000]
