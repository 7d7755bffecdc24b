"""Functions to batch. All have one signature, and each kind uses more of it."""

from __future__ import annotations

import random
from dataclasses import replace

from fuzz import control, memory
from fuzz.expressions import condition, index, place, real
from fuzz.functions import call, generate
from fuzz.scope import LENGTH, MAKERS, Array, Maker, Scope, Unit
from fuzz.syntax import Node, indented, statement

PARAMETERS = "double a, double b, int n, int m, double *x, double *y, const double *c"
KINDS = ("values",) * 5 + ("locals", "pointers", "pointers", "effects", "anything")
"""By-value arguments alone; local arrays and structs too; the caller's memory too; shared state
and dead ends; and the derivative fuzzer's functions."""

# Each keeps `h` defined, and gives it a part in the result.
_INTEGER_WORK = (
    "if ($i) h += (h % 1000) / $i;",
    "if ($i > 1) h ^= (int)(h & 0xffff) % ($i - 1);",
    "{\nlong $t = $i - 3;\nif ($t) h += -77 / $t;\n}",
    "h = h * 31 + (h >> (1 + $i));",
    "h = h << 5 | h >> 27;",
    "h += __builtin_popcount(h) + __builtin_ctz(h | 64);",
    "h += abs($i - 4);",
    "while (h % 4 == 2) h /= 2;",
    "h += (int)floor(5 * sin($e));",
    "{\nunsigned $t;\nh += __builtin_mul_overflow(h, 3u + $i, &$t);\nh ^= $t;\n}",
    "h += (unsigned __int128)h * 0x123456789abcdefULL * (9 + $i) >> 64;",
    "$p = sqrt($e);\nif (isnan($p)) $p = 0.3;",
    "$p = fmod($e, 0.37);",
    "$p = (float)$e * 0.3f + 0.1f;",
    "$p = 0.3L * $e + 0.1L;",
    "{\npair $t = {$e, $p};\n$t = $t * $t.yx + 0.1;\n$p = sin($t[$i & 1]);\n}",
)
_EFFECTS = (
    "if ($c && $i == 3) longjmp(escape, 1);",
    "if ($c && $i == 3) longjmp(escape, 1);",
    "ledger = 0.5 * ledger + $e;\n$p = sin(ledger);",
    "h += rand() & 7;",
    "$p = 0.5 * ledger;",
)


def _from_forms(forms: tuple[str, ...]) -> Maker:
    def make(scope: Scope) -> Node:
        holes = {"i": index(scope, LENGTH, varying=True), "p": place(scope), "t": scope.fresh("t")}
        return statement(scope.dice.choice(forms), c=condition(scope), e=real(scope, 1), **holes)

    return make


def _body(scope: Scope, least: int, most: int) -> str:
    """Arrays of one element are what the generators take for scalars, and end in registers."""
    if not scope.arrays:
        scope = replace(scope, arrays=(Array("p", 1), Array("q", 1)))
    scope = scope.plus(counters=("m", LENGTH - 1), scalars="a", integers="k")
    scope = scope.plus(counters=("n", LENGTH - 1), scalars="b", jumps="return $e")
    return (
        "double p[1] = {0.5 * a}, q[1] = {a - b};\nint k = n / 2;\nunsigned h = n + 8 * m;\n"
        f"{scope.block(least, most)}return a + 2 * b + p[0] * q[0] + k + h % 1009;\n"
    )


def _helper(scope: Scope, definitions: list[str]) -> Maker:
    name = scope.fresh_global("helper")
    again = f"if (n > 0) a = sin({name}(b, a, n / 2, m));\n" * (scope.dice.random() < 0.2)
    definitions.append(
        f"static __attribute__((noinline)) double {name}(double a, double b, int n, int m) {{\n"
        f"{again}{_body(scope, 1, 2)}}}\n"
    )

    def use(site: Scope) -> Node:
        holes = {"a": real(site, 1), "b": real(site, 0), "p": place(site)}
        numbers = {key: index(site, LENGTH) for key in "nm"}
        return statement(f"$p = 1 / (2 + fabs({name}($a, $b, $n, $m)));", **holes, **numbers)

    return use


def _weights(dice: random.Random, kind: str) -> dict[Maker, float]:
    modules = [control] if kind in ("values", "effects") else [control, memory]
    names = [module.__name__ for module in modules]
    makers = sorted((m for m in MAKERS if m.__module__ in names), key=lambda m: m.__name__)
    weights = {each: MAKERS[each] * dice.choice((0, 1, 1, 3)) for each in makers}
    return weights | {control.pointer_loop: 0, control.assignment: 6, call: 8}


def lane_function(seed: int) -> tuple[str, str]:
    """Its kind, and C text that defines `lanes_SEED` and `reset_SEED`."""
    dice = random.Random(f"lanes {seed}")
    kind, head = dice.choice(KINDS), f"static double lanes_{seed}({PARAMETERS}) {{\n"
    if kind == "anything":
        return (
            kind,
            f"{generate(seed).source()}{head}  kernel_{seed}(x, y, c, n);\n  return a;\n}}\n",
        )
    definitions = [f"static void reset_{seed}(void) {{}}\n"]
    scope = Scope(Unit(seed, dice, False, _weights(dice, "values")), depth=2)
    scope = scope.plus(calls=_from_forms(_INTEGER_WORK))
    if kind == "effects":
        scope = scope.plus(calls=_from_forms(_EFFECTS))
    for _ in range(dice.choice((0, 0, 1, 2))):
        scope = scope.plus(calls=_helper(scope, definitions))
    scope.unit.weights = _weights(dice, kind)
    scope, opening = replace(scope, depth=dice.choice((2, 3, 3, 4))), ""
    if kind in ("locals", "pointers"):
        scope.unit.layouts.append(memory.layout(scope))
        definitions += map(str, scope.unit.definitions)
        scope = scope.plus(arrays=Array("w", lasting=True))
        opening = "double w[8] = {a, 0.3, b, a * b};\n"
    if kind == "pointers":
        for each in (
            Array("c", writable=False),
            Array("x", lasting=True),
            Array("y", lasting=True),
        ):
            scope = scope.plus(arrays=each)
    return kind, indented(f"{''.join(definitions)}{head}{opening}{_body(scope, 2, 4)}}}\n")
