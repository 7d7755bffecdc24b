"""The folders of rules/ are layers."""

from pathlib import Path

from gradalog.engine.language.syntax import Atom, walk
from gradalog.extract.rule_set import PUBLIC_FILES, RULES_FOLDER, load_rules

LAYERS = [
    "library",
    "program",
    "memory",
    "types",
    "activity",
    "forward",
    "reverse",
    "batch",
    "diagnostics",
]


def layer(location):
    """The files beside the folders declare the facts, and the public relations, in which the
    library is written too."""
    if Path(location.file) in PUBLIC_FILES:
        return LAYERS.index("library")
    folder, *below = Path(location.file).relative_to(RULES_FOLDER).parts
    return LAYERS.index(folder) if below else -1


def test_rows_flow_only_to_later_layers():
    program = load_rules()
    home = {name: layer(each.location) for name, each in program.declarations.items()}
    faults = set()
    for clause in program.clauses:
        head, own = clause.head, layer(clause.head.location)
        if home[head.relation] < own:
            faults.add(f"{head.location} adds to `{head.relation}`")
        for atom in walk((*head.arguments, *clause.body)):
            if isinstance(atom, Atom) and home[atom.relation] > own:
                faults.add(f"{atom.location} reads `{atom.relation}`")
    assert not faults


def test_every_file_is_included():
    read = {Path(clause.head.location.file) for clause in load_rules().clauses}
    read |= {Path(each.location.file) for each in load_rules().declarations.values()}
    assert read == set(RULES_FOLDER.rglob("*.dl")) - {RULES_FOLDER / "main.dl"}


def test_every_relation_says_what_a_row_means():
    assert not [name for name, each in load_rules().declarations.items() if not each.doc]
