"""Reading rule files, and caching what they compile to."""

import subprocess
import sys

import pytest

from gradalog.base import cache
from gradalog.base.cache import cache_directory, cached
from gradalog.engine import DatalogError, evaluate, load_program


def test_declarations(load):
    program = load("""
    .type size <: number
    .type extent = size
    /** The first line.
     *  The second. */
    .decl sized(Name: symbol, Size: extent)
    /* Not documentation. */
    .decl flag()
    .input sized, flag
    .output flag
    """)
    sized = program.declarations["sized"]
    assert [(column.name, column.type, column.is_number) for column in sized.columns] == [
        ("Name", "symbol", False),
        ("Size", "extent", True),
    ]
    assert sized.doc == "The first line.\nThe second."
    assert sized.location[1:] == (6, 11)
    assert program.declarations["flag"].doc == ""
    assert (program.inputs, program.outputs) == (("sized", "flag"), ("flag",))


def test_clauses_are_multiplied_out(load):
    program = load(".decl a() .decl b() .decl c() .decl d() a(), b() :- c(); d().")
    pairs = [(clause.head.relation, clause.body[0].relation) for clause in program.clauses]
    assert pairs == [("a", "c"), ("a", "d"), ("b", "c"), ("b", "d")]


def test_includes_and_further_files(tmp_path, engine):
    folder = tmp_path / "my rules"
    (folder / "sub").mkdir(parents=True)
    main = '\ufeff#include "sub/é a.dl" // why\r\n\t.output r\r\n/*\r\n#include "no.dl"\r\n*/'
    (folder / "main.dl").write_bytes(main.encode())
    (folder / "sub/é a.dl").write_text('#include "../main.dl"\n.decl r(X: number)\nr(1).')
    (tmp_path / "user.dl").write_text("r(X + 1) :- r(X), X < 2.")
    program = load_program([folder / "main.dl", tmp_path / "user.dl", folder / "sub/é a.dl"])
    assert evaluate(program, {}, engine) == {"r": [(1,), (2,)]}


def test_positions_after_an_include(tmp_path, complaint):
    (tmp_path / "other.dl").write_text("\n\n\n first().")
    lines = complaint('\n#include "other.dl"\n  second().').splitlines()
    assert [line.split(": ")[0] for line in lines] == ["other.dl:4:2", "rules.dl:3:3"]


def test_unreadable_files(tmp_path, complaint):
    assert complaint('\n#include "gone.dl"').startswith('rules.dl:2:1: cannot find "gone.dl"')
    (tmp_path / "latin.dl").write_bytes(b"\n// caf\xe9")
    assert complaint('#include "latin.dl"').startswith("latin.dl:2: this is not UTF-8")
    for path in (tmp_path / "gone.dl", tmp_path):
        with pytest.raises(DatalogError, match="cannot be read"):
            load_program([path])


def test_editing_an_included_file_changes_the_program(tmp_path, load):
    for value in (1, 2):
        (tmp_path / "row.dl").write_text(f"r({value}).")
        program = load('.decl r(X: number) .output r\n#include "row.dl"')
        assert evaluate(program, {}) == {"r": [(value,)]}


def test_a_cache_hit_imports_neither_lark_nor_clingo(tmp_path, load):
    load(".decl r()")
    script = (
        "import sys; from gradalog.engine import load_program;"
        "print(*load_program(sys.argv[1:]).declarations, *{'lark', 'clingo'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "rules.dl"])
    assert output == b"r\n"


def test_cached_builds_once_for_each_key():
    assert cached("kind", b"one", lambda: 1) == 1
    assert cached("kind", b"one", lambda: 2) == 1
    assert cached("kind", b"two", lambda: 3) == 3
    assert cached("other", b"one", lambda: 4) == 4


def test_a_damaged_entry_is_rebuilt(private_cache):
    cached("kind", b"key", lambda: "first")
    (entry,) = (private_cache / "kind").iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"first", b"fiRst"))
    assert cached("kind", b"key", lambda: "second") == "second"
    assert cached("kind", b"key", lambda: "third") == "second"


def test_an_unwritable_cache_is_no_error(private_cache):
    private_cache.write_text("a file in the folder's place")
    assert cached("kind", b"key", lambda: 1) == 1


def test_the_cache_is_bounded(private_cache, monkeypatch):
    monkeypatch.setattr(cache, "ENTRIES_PER_KIND", 3)
    for key in range(6):
        cached("kind", bytes([key]), lambda: None)
    assert len(list((private_cache / "kind").iterdir())) == 3


def test_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_directory() == tmp_path / "cache"
    monkeypatch.delenv("GRADALOG_CACHE")
    assert cache_directory() == tmp_path / "xdg/gradalog"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_directory() == tmp_path / ".cache/gradalog"
