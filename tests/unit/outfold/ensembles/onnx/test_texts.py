import numpy as np
import pyarrow as pa
import pytest

from onnx_graphs import compiled
from outfold.columns.texts import MOST_LETTERS, bag_of
from outfold.ensembles.onnx.columns import Features
from outfold.ensembles.onnx.hashes import row_hashes
from outfold.ensembles.onnx.texts import terms_of
from outfold.tables.labels import as_written, comparable
from outfold_tasks.features.rows import FeatureRows

HARD = [
    "The parcel's late, AGAIN!!! Why?",
    "",
    "  two  spaces\tand\r\nlines ",
    "...",
    "don\u2019t re-use e-mail: a@b.co (50%) \u00bd \u2026 \ufb01ne \uff21\uff22 10\u00a0kg",
    "Größe ÉTÉ İstanbul Ελληνικά Привет",
    "这个很好用。とても良い カメラ 좋아요",
    "น้ำดื่มที่นี่ ខ្មែរ नमस्ते",
    "Cafe\u0301 Vie\u0323\u0302t \u1112\u1161\u11ab \uff76\uff9e",  # to be composed
    "great😀👍🏽 ❤️ok",
    "again " * 300,
    "x" * 256,
    "word " * (MOST_LETTERS // 5 - 1) + "truncated here",
]
NUMBERS = [0.0, -0.0, np.nan, 1.0, -1.5, 1e-45, -1e-39, 1e30, 0.1, 2.0**-126, 255.99, -(2.0**20), 3]


@pytest.mark.parametrize("clusters", [True, False])
def test_terms_and_hashes_are_those_of_the_reader(clusters):
    def build(cells, matrix):
        terms, lengths = terms_of(cells, clusters)
        hashes = row_hashes(Features(matrix, {0: terms}), 2)
        return [terms.hashes, terms.counts, lengths, hashes]

    matrix = np.array([NUMBERS, NUMBERS[::-1]], np.float32).T
    run = compiled(build, np.array(HARD, object), matrix)
    for texts in (HARD, [""], ["a"]):
        cells = pa.chunked_array([texts])
        bag, lengths = bag_of(comparable(as_written(cells), "."), 0, clusters)
        rows = FeatureRows(matrix[: len(texts)], [bag])
        terms, counts, found_lengths, hashes = run(np.array(texts, object), rows.matrix)
        assert found_lengths.tolist() == lengths.tolist()
        assert terms[: len(bag.terms)].tolist() == bag.terms.tolist()
        assert counts[: len(bag.terms)].tolist() == bag.counts.tolist()
        assert hashes.view(np.uint64).tolist() == rows.hashes().tolist()
