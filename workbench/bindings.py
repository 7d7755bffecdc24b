"""`gradalog rules compile`: makes Soufflé's Python bindings, for `--engine souffle` to use."""

import sys
from argparse import Namespace

from gradalog.driver.flags import CommandLine
from gradalog.engine.backends.souffle import Bindings, require_souffle
from gradalog.extract.rule_set import Rules


def compile_rules(options: Namespace, line: CommandLine) -> int:
    souffle, bindings = require_souffle(), Bindings(Rules(line.rules).program)
    if not bindings.are_compiled(options.level):
        print("gradalog: compiling the rules as C++, which takes minutes", file=sys.stderr)
        bindings.compile(souffle, options.level)
    print(f"`--engine souffle` runs these rules from {bindings.folder}")
    return 0
