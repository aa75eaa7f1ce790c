import io

import numpy as np
import pandas as pd
import pytest
import xlwt

from psyvox import InputError, read_corpus
from psyvox.errors import ErrorCode
from psyvox.io.tables import readers
from psyvox.io.tables.cell_parsing import parse_numeric_column
from psyvox.io.tables.csv_writer import serialize_csv

REFERENCE_CSV = "path,speaker,sex,bdi\na.wav,007,F,12.5\nb.wav,NA,M,\nJos\u00e9.wav,9,F,30\n"
EXPECTED_COLUMNS = {"path": ["a.wav", "b.wav", "Jos\u00e9.wav"], "speaker": ["007", "NA", "9"], "sex": ["F", "M", "F"]}


def read_test_file(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_corpus(tmp_path / name, **options)


def assert_reference_table(corpus):
    assert corpus.table[list(EXPECTED_COLUMNS)].to_dict("list") == EXPECTED_COLUMNS
    np.testing.assert_array_equal(
        parse_numeric_column(corpus.get_column("bdi", remedy=""), corpus.table), [12.5, np.nan, 30]
    )
    assert corpus.table.shape == (3, 4)


@pytest.mark.parametrize(
    "content",
    [
        REFERENCE_CSV,
        REFERENCE_CSV.encode("utf-8-sig"),
        REFERENCE_CSV.encode("cp1252"),
        REFERENCE_CSV.replace(",", "\t").encode("utf-16"),
        REFERENCE_CSV.replace("\n", "\r\n"),
        REFERENCE_CSV.replace("\n", "\r"),
        REFERENCE_CSV.replace(",", ";").replace("12.5", "12,5"),
        REFERENCE_CSV.replace("12.5", '"12,5"'),
        REFERENCE_CSV.replace(",", " , "),
        REFERENCE_CSV.replace("\n", ",\n"),
        REFERENCE_CSV.replace("\n", ",\n").replace("bdi,", "bdi"),
        REFERENCE_CSV.replace("\n", "\n\n,,,\n"),
        "sep=;\n" + REFERENCE_CSV.replace(",", ";"),
        "Subject:,Depression,Date:,2026-01-01,Site:,Bonn,File:,x\n" + REFERENCE_CSV,
        "Voice study, spring\n\n" + REFERENCE_CSV,
        REFERENCE_CSV.replace("bdi\n", "bdi\n,,,points\n"),
        f"```\n{REFERENCE_CSV}```\n",
        REFERENCE_CSV + "Total,,,42.5\n",
        REFERENCE_CSV + "Total,3 patients,2 F / 1 M,42.5\n",
        REFERENCE_CSV + ",Total (n=3),,42.5\n",
        REFERENCE_CSV.replace("bdi\n", "bdi\nname,id,f/m,0-63\n"),
        REFERENCE_CSV + "Mean,,,21.2\nSD,,,12.4\n",
        REFERENCE_CSV + "path,speaker,sex,bdi\n",
        REFERENCE_CSV.replace("path,speaker,sex,bdi", "File Name,Participant_ID,Gender,BDI"),
        REFERENCE_CSV.replace(",F,", ",female,").replace(",M,", ",m,n/a"),
    ],
)
def test_read_corpus_accepts_text_format_variants(tmp_path, content):
    assert_reference_table(read_test_file(tmp_path, content))


def test_read_corpus_accepts_xlsx_parquet_and_dataframe(tmp_path):
    frame = pd.DataFrame(EXPECTED_COLUMNS | {"bdi": [12.5, None, 30]})
    with pd.ExcelWriter(tmp_path / "table.xlsx") as workbook:
        pd.DataFrame({"About": ["notes"]}).to_excel(workbook, sheet_name="notes", index=False)
        frame.assign(speaker=["007", "NA", 9]).to_excel(
            workbook, sheet_name="data", index=False, startrow=2, startcol=1
        )
    frame.to_parquet(tmp_path / "table.parquet")
    for source in (tmp_path / "table.xlsx", tmp_path / "table.parquet", frame, frame.set_index("path")):
        assert_reference_table(read_corpus(source))
    assert list(read_corpus(tmp_path / "table.xlsx").table.index) == [4, 5, 6]


def test_read_corpus_rejects_multiple_data_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as workbook:
        for name in ("cases", "controls"):
            pd.DataFrame(EXPECTED_COLUMNS).to_excel(workbook, sheet_name=name, index=False)
    with pytest.raises(
        InputError, match="'cases', 'controls'", check=lambda error: error.code == ErrorCode.MALFORMED_TABLE
    ):
        read_corpus(tmp_path / "table.xlsx")


@pytest.mark.parametrize(
    "content", ["id,group\n1,patient\n2,patient\n", "speaker,x\nAnn,1\nMax,2\n", "path,label\n,case\nb.wav,case\n"]
)
def test_read_corpus_keeps_rows_resembling_header_summary_or_units(tmp_path, content):
    assert list(read_test_file(tmp_path, content).table.index) == [2, 3]


def test_read_corpus_accepts_multiline_notes(tmp_path):
    assert len(read_test_file(tmp_path, 'path,notes\na.wav,"low\ntired, slow"\nb.wav,\n').table) == 2


def test_read_corpus_uses_explicit_encoding(tmp_path):
    corpus = read_test_file(tmp_path, "path\n\u6291\u90c1.wav\n".encode("gb18030"), encoding="gb18030")
    assert list(corpus.table["path"]) == ["\u6291\u90c1.wav"]


@pytest.mark.parametrize(
    ("content", "name", "code", "row", "column"),
    [
        ("", "t.csv", ErrorCode.MALFORMED_TABLE, None, None),
        ("path,speaker\n", "t.csv", ErrorCode.MALFORMED_TABLE, None, None),
        (REFERENCE_CSV.replace("12.5", "12,5"), "t.csv", ErrorCode.MALFORMED_TABLE, 2, None),
        (REFERENCE_CSV.replace("sex", "bdi"), "t.csv", ErrorCode.AMBIGUOUS_COLUMN, None, "bdi"),
        (REFERENCE_CSV.replace("b.wav", '"b.wav'), "t.csv", ErrorCode.MALFORMED_TABLE, 3, None),
        (REFERENCE_CSV.replace("12.5", '"12.5'), "t.csv", ErrorCode.MALFORMED_TABLE, 2, None),
        ('path,notes\na.wav,"low\nb.wav,\nc.wav,said "fine\nd.wav,\n', "t.csv", ErrorCode.MALFORMED_TABLE, 2, None),
        ("not a workbook", "t.xlsx", ErrorCode.UNREADABLE_FILE, None, None),
        ("not Parquet", "t.parquet", ErrorCode.UNREADABLE_FILE, None, None),
        ("path,psyvox_format\na.wav,2\n", "t.csv", ErrorCode.UNSUPPORTED_FORMAT, None, "psyvox_format"),
    ],
)
def test_read_corpus_rejects_malformed_table(tmp_path, content, name, code, row, column):
    with pytest.raises(InputError) as excinfo:
        read_test_file(tmp_path, content, name)
    assert (excinfo.value.code, excinfo.value.row, excinfo.value.column) == (code, row, column)


@pytest.mark.parametrize(("cell", "code"), [("1,234", ErrorCode.AMBIGUOUS_CELL), ("ten", ErrorCode.INVALID_CELL)])
def test_parse_numeric_column_locates_invalid_cell(cell, code):
    table = pd.DataFrame({"x": ["1", cell]}, [2, 3])
    with pytest.raises(InputError, match=repr(cell)) as excinfo:
        parse_numeric_column(table["x"], table)
    assert (excinfo.value.code, excinfo.value.row, excinfo.value.column) == (code, 3, "x")


def test_parse_numeric_column_infers_decimal_comma_from_table(tmp_path):
    table = read_test_file(tmp_path, "speaker;x;y\na;120,456;0,5\n").table
    assert list(parse_numeric_column(table["x"], table)) == [120.456]


def test_serialize_csv_escapes_formulas_reversibly(tmp_path):
    texts = ["=1+1", "@x", "+a", "-2+3", "'=guarded", "'quoted", "-3", "007", 'a,"b"']
    content = serialize_csv(pd.DataFrame({"speaker": texts, "=name": -1.5}))
    assert content.decode().splitlines()[:3] == ["speaker,'=name,psyvox_format", "'=1+1,-1.5,1", "'@x,-1.5,1"]
    table = read_test_file(tmp_path, content).table
    assert (list(table["speaker"]), set(table["=name"])) == (texts, {"-1.5"})


def test_read_corpus_accepts_xls_and_ods(tmp_path):
    frame = pd.DataFrame(EXPECTED_COLUMNS | {"bdi": [12.5, "n/a", 30]}).assign(speaker=["007", "NA", 9])
    frame.to_excel(tmp_path / "table.ods", index=False, engine="odf")
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.vstack([frame.columns, frame])):
        sheet.write(row, column, cell)
    workbook.save(tmp_path / "table.xls")
    for name in ("table.ods", "table.xls"):
        assert_reference_table(read_corpus(tmp_path / name))


@pytest.mark.parametrize(
    ("limit_name", "value"), [("MAX_ROW_COUNT", 2), ("MAX_CELL_COUNT", 10), ("MAX_TABLE_SIZE_MB", 1e-5)]
)
def test_read_corpus_enforces_size_limits(tmp_path, monkeypatch, limit_name, value):
    frame = pd.DataFrame(EXPECTED_COLUMNS | {"bdi": 1})
    frame.to_csv(tmp_path / "t.csv")
    frame.to_excel(tmp_path / "t.xlsx")
    frame.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(readers, limit_name, value)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, check=lambda error: error.code == ErrorCode.LIMIT_EXCEEDED):
            read_corpus(path)


def test_serialize_csv_round_trips_floats():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"any": np.r_[np.nan, rng.standard_normal(99) * 10.0 ** rng.integers(-30, 9, 99)], "whole": 4.0}
    )
    restored_table = pd.read_csv(io.BytesIO(serialize_csv(table)))
    assert list(restored_table.dtypes[:2]) == [float, float]
    np.testing.assert_array_equal(
        pd.read_csv(io.BytesIO(serialize_csv(table)), dtype=str)["any"].map(float), table["any"]
    )
