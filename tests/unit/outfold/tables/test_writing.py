from outfold.tables.writing import write_csv


def test_text_stays_text_in_the_csv_files_we_write(tmp_path):
    write_csv(tmp_path / "a.csv", ["=a", "b"], [["@x", -1.5], ["-2+3", "-7"]])
    assert (tmp_path / "a.csv").read_text() == "'=a,b\n'@x,-1.5\n'-2+3,-7\n"
