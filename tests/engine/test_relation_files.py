"""Relations on disk, and the escape that lets any text into them."""

import pytest

from gradalog.engine import DatalogError, escape_symbol, read_relations, write_relations

SCHEMA = ".decl pair(Name: symbol, Size: number) .decl flag() .decl empty(X: symbol)"


def test_round_trip(tmp_path, load):
    folder = tmp_path / "new/facts"
    database = {"pair": [("é b", 10), ("é b", -9), ("é b", 10)], "flag": [()], "empty": []}
    write_relations(folder, database, ".facts")
    assert {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()} == {
        "pair.facts": "é b\t-9\né b\t10\n",
        "flag.facts": "()\n",
        "empty.facts": "",
    }
    expected = database | {"pair": [("é b", -9), ("é b", 10)]}
    assert read_relations(folder, load(SCHEMA), database, ".facts") == expected


@pytest.mark.parametrize("contents", [b"\xef\xbb\xbfb\t2\r\na\t1\r\n\r\n", b"b\t2\na\t1"])
def test_reading_is_lenient(tmp_path, load, contents):
    (tmp_path / "pair.csv").write_bytes(contents)
    rows = read_relations(tmp_path, load(SCHEMA), ["pair"], ".csv")
    assert rows == {"pair": [("a", 1), ("b", 2)]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b 2", "`pair` has 2 column"),
        ("b\t2\t3", "`pair` has 2 column"),
        ("b\t1_0", "column `Size` holds '1_0'"),
        ("b\t2147483648", "column `Size` holds '2147483648'"),
    ],
)
def test_a_bad_line_is_located(tmp_path, load, line, message):
    (tmp_path / "pair.csv").write_text(f"a\t1\n{line}\n")
    with pytest.raises(DatalogError, match=f"pair.csv:2: {message}"):
        read_relations(tmp_path, load(SCHEMA), ["pair"], ".csv")


def test_a_missing_file_is_an_error(tmp_path, load):
    with pytest.raises(DatalogError, match=r"flag\.csv: cannot be read"):
        read_relations(tmp_path, load(SCHEMA), ["flag"], ".csv")


@pytest.mark.parametrize("symbol", ["a\tb", "a\nb", "a\r", "\udc80"])
def test_an_unescaped_symbol_is_not_written(tmp_path, symbol):
    with pytest.raises(DatalogError, match="escape_symbol"):
        write_relations(tmp_path, {"r": [(symbol,)]}, ".csv")


def test_ordinary_text_needs_no_escape():
    text = "llvm.memcpy_p0 %@.:/#$()*+,<>=?-~^&[]{}|;!' größe"
    assert escape_symbol(text) == text
