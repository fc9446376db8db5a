from pathlib import Path

import pytest

import outfold
from outfold.tables import reading
from outfold.tables.options import NO_OPTIONS
from outfold.tables.writing import write_tables


def test_a_wholly_blank_column_is_refused_however_a_batch_is_read(claims, quick, monkeypatch):
    run = outfold.ensemble(claims, target="loss", id="id", **quick)
    blank = claims.assign(value=None)
    assert run.predict(blank.iloc[0]) > 0
    with pytest.raises(outfold.InputError, match="blank in every row of 'value'"):
        run.predict(blank)
    with pytest.raises(outfold.InputError, match="blank in every row of 'value'"):
        outfold.ensemble(claims, target="loss", id="id", test=blank, **quick)

    def predict_in_pieces(rows):
        rows.to_csv("new.csv", index=False)
        pieces = run.engine.pieces(Path("new.csv"), NO_OPTIONS, notes := [], False)
        return write_tables(Path("out/predictions.csv"), pieces), notes

    monkeypatch.setattr(reading, "PIECE_BYTES", 2000)
    Path("out").mkdir()
    with pytest.raises(outfold.InputError, match="blank in every row of 'value'"):
        predict_in_pieces(blank)
    assert not list(Path("out").iterdir())
    count, notes = predict_in_pieces(claims.assign(value=claims.value.where(claims.index >= 200)))
    assert count == 400
    assert "200 in value" in notes[0]
