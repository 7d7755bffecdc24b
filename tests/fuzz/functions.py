"""One case: a kernel with its own types, globals and helper functions."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from fuzz import control, idioms, memory
from fuzz.expressions import condition, constant, index, place, real, record, window
from fuzz.scope import LENGTH, MAKERS, WINDOW, Array, Maker, Records, Scope, Unit, maker
from fuzz.syntax import Node, indented, joined, node, statement, words

ATTRIBUTES = ("static __attribute__((noinline))", "__attribute__((noinline))", "static")
Start = Callable[[Scope], tuple[Scope, Node]]
"""Makes a kernel's first statement, and the scope after it."""


@dataclass(frozen=True)
class Case:
    seed: int
    single: bool  # it may round to float
    tree: Node  # definitions, each of which binds its name
    scores: bool = False  # its kernel only adds the result of a function `score_SEED` to y[0]
    warm: bool = False  # a plain call comes before each that is measured, and leaves its statics
    hazard: str = ""  # why a refusal or a stop is no failure

    def source(self) -> str:
        """The kernel, the function that resets its globals, and only what those two need."""
        *definitions, kernel = self.tree.children()
        kept, resets = [str(kernel)], []
        for definition in reversed(definitions):
            name, *reset = definition.binds
            if name in words("".join(kept)):
                kept.append(str(definition))
                resets += reset
        reset = f"static void reset_{self.seed}(void) {{\n{''.join(resets)}}}\n"
        return indented("".join(reversed(kept)) + reset)


@maker(4)
def call(scope: Scope) -> Node | None:
    return scope.dice.choice(scope.calls)(scope) if scope.calls else None


def _define(scope: Scope, name: str, template: str, **holes: object) -> None:
    text = f"{scope.dice.choice(ATTRIBUTES)} {template}\n"
    scope.unit.definitions.append(node("fixed", text, name, f=name, **holes))


def _globals(scope: Scope, warm: bool) -> Scope:
    def values() -> str:
        return ", ".join(constant(scope) for _ in range(LENGTH))

    table, buffer, scalar, pointer = map(scope.fresh_global, ("table", "buffer", "level", "cursor"))
    linkage, start = scope.dice.choice(("", "static ")), values()
    for text, *binds in (
        (f"const double {table}[8] = {{{values()}}};", table),
        (
            f"double {buffer}[8] = {{{start}}};",
            buffer,
            f"memcpy({buffer}, (double[]){{{start}}}, sizeof {buffer});\n",
        ),
        (f"double {scalar} = 0.4;", scalar, f"{scalar} = 0.4;\n"),
        (f"double *{pointer} = {buffer} + 2;", pointer, f"{pointer} = {buffer} + 2;\n"),
    ):
        scope.unit.definitions.append(node("fixed", f"{linkage}{text}\n", *binds))
    scope = scope.plus(arrays=Array(table, writable=False)).plus(arrays=Array(buffer, lasting=True))
    if scope.dice.random() < 0.3 and not warm:  # an earlier call could leave it dangling
        scope = scope.plus(arrays=Array(pointer, WINDOW, lasting=True), pointers=pointer)
    return scope.plus(scalars=scalar) if scope.dice.random() < 0.5 else scope


def _array_helper(outer: Scope) -> Maker:
    """Two functions of one type, which may be recursive, called by name or through a pointer."""
    scope = replace(outer, jumps=("return $e",)).plus(scalars="t", counters=("n", LENGTH - 1))
    scope = scope.plus(arrays=Array("in", WINDOW, False)).plus(arrays=Array("out", WINDOW))
    names = [scope.fresh_global("helper") for _ in range(2)]
    for name in names:
        again = "if (n > 0) t = $f($a, $b, $t, n / 2);" if scope.dice.random() < 0.3 else ""
        arguments = {"a": window(scope), "b": window(scope, False), "t": real(scope, 1)}
        _define(
            scope,
            name,
            "double $f(double *out, const double *in, double t, int n) {\n$a$r$b return $e;\n}",
            a=scope.block(1, 2),
            r=statement(again, f=name, **arguments),
            b=scope.block(0, 1),
            e=real(scope),
        )

    def use(site: Scope) -> Node:
        callee = site.dice.choice((*names, names[0], f"($c ? {names[0]} : {names[1]})"))
        invoke = f"{callee}($a, $b, $t, $n);"
        return statement(
            site.dice.choice((invoke, *[f"{{\ndouble got = {invoke}\n$p = got;\n}}"] * 3)),
            c=condition(site),
            a=window(site),
            b=window(site, writing=False),
            t=real(site, 1),
            n=index(site, LENGTH),
            p=place(site),
        )

    return use


def _record_helper(outer: Scope) -> Maker:
    shape, name = outer.dice.choice(outer.unit.layouts), outer.fresh_global("transform")
    scope = replace(outer, jumps=("return own",)).plus(counters=("n", LENGTH - 1))
    scope = scope.plus(records=Records("(*other)", shape, 0)).plus(records=Records("own", shape, 0))
    template = "$t $f($t own, $t *other, int n) {\n$body return own;\n}"
    _define(scope, name, template, t=shape.name, body=scope.block(1, 3))

    def use(site: Scope) -> Node | None:
        return record(site, shape) and statement(
            f"{{\n{shape.name} got = {name}($a, &$b, $n);\n$d = got;\n}}",
            n=index(site, LENGTH),
            **{key: record(site, shape) for key in "abd"},
        )

    return use


def _allocating_helper(outer: Scope) -> Maker:
    name = outer.fresh_global("create")
    scope = outer.plus(counters=("n", LENGTH - 1), arrays=Array("in", WINDOW, False))
    _define(
        scope,
        name,
        "double *$f(const double *in, int n) {\ndouble *made = malloc(4 * sizeof *made);\n"
        "for (int i = 0; i < 4; i++) made[i] = $e;\n$body return made;\n}",
        e=real(scope.plus(counters=("i", WINDOW - 1))),
        body=scope.plus(arrays=Array("made", WINDOW)).block(0, 1),
    )

    def use(site: Scope) -> Node:
        block = site.fresh("h")
        return statement(
            f"{{\ndouble *{block} = {name}($w, $n);\n$body$p = {block}[$i];\nfree({block});\n}}",
            block,
            w=window(site, writing=False),
            n=index(site, LENGTH),
            body=replace(site, calls=()).plus(arrays=Array(block, WINDOW)).block(0, 2),
            p=place(site),
            i=index(site, WINDOW),
        )

    return use


def _kernel(outer: Scope, depths: tuple[int, ...], start: Start | None) -> Node:
    dice = outer.dice
    scope = replace(outer, depth=dice.choice(depths)).plus(counters=("n", LENGTH - 1))
    for each in (Array("c", writable=False), Array("x", lasting=True), Array("y", lasting=True)):
        scope = scope.plus(arrays=each)
    opening = [statement("double s = x[0], u = x[1];\nint m = n / 2;")]
    closing = [statement("y[0] += s * u;")]
    scope = scope.plus(scalars="s", integers="m").plus(scalars="u")
    if start:
        scope, first = start(scope)
        opening.append(first)
    if dice.random() < 0.4:
        opening.append(statement("double w[8] = {x[2], 0.3, x[3], y[4]};"))
        closing.append(statement("for (int i = 0; i < 8; i++) y[i] += w[i] * x[i];"))
        scope = scope.plus(arrays=Array("w", lasting=True))
    if dice.random() < 0.4:
        opening.append(statement("double *p = $w;", w=window(scope, lasting=True)))
        scope = scope.plus(arrays=Array("p", WINDOW, lasting=True), pointers="p")
    for shape in dice.choices(scope.unit.layouts, k=dice.randint(0, 2)):
        name = scope.fresh("r")
        opening.append(statement(f"{shape.name} {name} = $v;", v=memory.literal(scope, shape)))
        scope = scope.plus(records=Records(name, shape, 0))
        closing += [
            statement(f"y[{dice.randrange(LENGTH)}] += {name}.{member}{'[1]' * bool(length)};")
            for kind, member, length in shape.members
            if kind in ("double", "float")
        ]
    return node(
        "fixed",
        f"{dice.choice(ATTRIBUTES)} void kernel_{scope.unit.seed}"
        "(double *x, double *y, const double *c, int n) {\n$opening$body$closing}\n",
        opening=joined("fixed", [replace(each, sort="fixed") for each in opening]),
        body=(scope.plus(jumps="return") if dice.random() < 0.4 else scope).block(2, 5),
        closing=joined("statement", closing),
    )


def begin(seed: int, more: dict[Maker, float], warm: bool = False) -> Scope:
    """A case's types and globals. It draws on `more` makers than the usual."""
    dice = random.Random(seed)
    # Each case leaves some statements out and stresses others, so that rare ones meet.
    makers = sorted(MAKERS, key=lambda each: each.__name__)
    weights = {each: MAKERS[each] * dice.choice((0, 1, 1, 3)) for each in makers}
    weights |= {each: MAKERS[each] for each in (control.assignment, idioms.idiom)} | more
    scope = Scope(Unit(seed, dice, dice.random() < 0.3, weights), depth=2)
    scope.unit.layouts += [memory.layout(scope) for _ in range(dice.randint(1, 2))]
    return _globals(scope, warm)


def finish(
    scope: Scope, depths: tuple[int, ...], most_helpers: int = 0, start: Start | None = None
) -> Case:
    dice, unit = scope.dice, scope.unit
    helpers = (_array_helper, _array_helper, _record_helper, _allocating_helper)
    for helper in dice.sample(helpers, dice.randint(0, most_helpers)):
        scope = scope.plus(calls=helper(scope))
    kernel = _kernel(scope, depths, start)
    return Case(unit.seed, unit.single, joined("fixed", [*unit.definitions, kernel]))


def generate(seed: int) -> Case:
    return finish(begin(seed, {}), depths=(2, 3, 3, 4), most_helpers=2)
