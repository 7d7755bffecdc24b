"""Expressions without side effects.

A stored real is at most a constant above the largest value that it reads, so nothing overflows.
Kinks and thresholds stand at odd constants, where no value rests.
"""

from __future__ import annotations

from fuzz.scope import LENGTH, WINDOW, Array, Layout, Scope
from fuzz.syntax import Node, node

BOUNDED = ("sin($a)", "cos($a)", "tanh($a)", "(0.6 * atan($a))", "erf($a)", "(1 / (1 + $a * $a))")
GENTLE = (
    "(0.5 * ($a + $b))",
    "(0.6 * $a - 0.4 * $b)",
    "($a * $s)",
    "($a * $s)",
    "($a + 0.3 * $s)",
    "(-$a)",
    "($a / (2 + $s))",
    "($c ? $a : $b)",
    "fabs($a - 0.1371)",
    "fmax($a, $b - 0.0713)",
    "fmin($a, $b + 0.0917)",
    "copysign($a + 0.0319, $b - 0.2113)",
    "sqrt(0.5 + $a * $a)",
    "log(1.5 + $s)",
    "(0.4 * exp($s))",
    "(0.4 * pow(1.5 + $s, sin($a)))",
    "(0.4 * atan2($a, 2 + $s))",
    "(0.7 * hypot($a, 2 + $s))",
    "fma($a, $s, 0.1)",
    "asinh($a)",
    "cbrt(2 + $s)",
    "($a / (1 + $i))",
)
WILD = ("($a * $b)", "($a * $b)", "($a + $b)", "($a - $b * $d)")


def constant(scope: Scope) -> str:
    return f"({scope.dice.uniform(-1, 1):.3f})"


def _fill(scope: Scope, template: str, depth: int) -> Node:
    draws = {"a": real, "b": real, "d": real, "s": bounded}
    holes = {key: draw(scope, depth - 1) for key, draw in draws.items() if f"${key}" in template}
    if "$c" in template:
        holes["c"] = condition(scope)
    if "$i" in template:
        holes["i"] = index(scope, LENGTH)
    return node("real", template, **holes)


def real(scope: Scope, depth: int = 2) -> Node:
    roll = scope.dice.random()
    if roll < 0.06:
        return node("real", constant(scope))
    if depth <= 0 or roll < 0.25:
        return node("real", "$p", p=place(scope, writing=False))
    if roll < 0.45:
        return bounded(scope, depth)
    return _fill(scope, scope.dice.choice(GENTLE[: scope.dice.choice((5, 8, None))]), depth)


def bounded(scope: Scope, depth: int = 1) -> Node:
    """A real between -1 and 1."""
    wild = scope.dice.random() < 0.5
    inner = _fill(scope, scope.dice.choice(WILD), depth) if wild else real(scope, depth - 1)
    return node("real", scope.dice.choice(BOUNDED), a=inner)


def condition(scope: Scope) -> Node:
    dice, roll = scope.dice, scope.dice.random()
    if roll < 0.45:
        template = f"($a {dice.choice('<>')} {dice.uniform(-0.2, 0.8):.3f}17)"
        return node("condition", template, a=real(scope, 0))
    if roll < 0.55:
        template = f"($a {dice.choice(('&&', '||'))} $b)"
        return node("condition", template, a=condition(scope), b=condition(scope))
    test = dice.choice(("& 1", "< 2", "> 2", "== 1", "!= 3", "% 3 == 0"))
    return node("condition", f"($i {test})", i=index(scope, LENGTH, varying=True))


def index(scope: Scope, limit: int, varying: bool = False) -> Node:
    """An integer from 0 to below `limit`."""
    dice, roll = scope.dice, scope.dice.random()
    if roll < 0.25 and not varying:
        return node("integer", str(dice.randrange(limit)))
    name, most = scope.recent(scope.counters)
    if roll > 0.95:
        source = scope.recent(scope.arrays)
        return node("integer", f"((int)(3.7 + 2.9 * sin({source.name}[0])) % {limit})")
    if roll > 0.85 and (held := member(scope, ("int", "long", "char", "short"))):
        return node("integer", f"($m % {limit})", m=held)
    if roll > 0.78 and scope.integers:
        name, most = dice.choice(scope.integers), LENGTH - 1
    if most < limit and dice.random() < 0.8:
        forms = (name, name, f"({limit - 1} - {name})", f"({name} + {limit - 1 - most})")
        return node("integer", dice.choice(forms))
    other = dice.choice(scope.counters)[0]
    total = dice.choice((name, f"({name} + {other})", f"(3 * {name} + 1)"))
    return node("integer", f"({total} % {limit})")


def record(scope: Scope, layout: Layout) -> Node | None:
    if not (fitting := [each for each in scope.records if each.layout == layout]):
        return None
    chosen = scope.recent(fitting)
    if not chosen.length:
        return node("fixed", chosen.name)
    return node("fixed", f"{chosen.name}[$i]", i=index(scope, chosen.length))


def member(scope: Scope, types: tuple[str, ...]) -> Node | None:
    if not scope.records:
        return None
    layout = scope.recent(scope.records).layout
    if not (fitting := [each for each in layout.members if each[0] in types]):
        return None
    _, name, length = scope.dice.choice(fitting)
    whole = node("fixed", f"$r.{name}", r=record(scope, layout))
    return node("fixed", "$m[$i]", m=whole, i=index(scope, length)) if length else whole


def array(scope: Scope, writing: bool, element: str | None = None) -> Array:
    fitting = [each for each in scope.arrays if each.writable or not writing]
    return scope.recent([each for each in fitting if element in (None, each.element)])


def place(scope: Scope, writing: bool = True) -> Node:
    """An lvalue of a floating type."""
    roll = scope.dice.random()
    if roll < 0.25 and scope.scalars:
        return node("fixed", scope.recent(scope.scalars))
    if 0.25 < roll < 0.55 and (held := member(scope, ("double", "float"))):
        return held
    if 0.55 < roll < 0.65 and (held := member(scope, ("double *",))):
        return node("fixed", "$m[$i]", m=held, i=index(scope, WINDOW))
    chosen = array(scope, writing)
    return node("fixed", f"{chosen.name}[$i]", i=index(scope, chosen.length))


def window(scope: Scope, writing: bool = True, lasting: bool = False) -> Node:
    """A pointer to `WINDOW` doubles."""
    roll = scope.dice.random()
    if roll < 0.2:
        first, second = (window(scope, writing, lasting) for _ in range(2))
        return node("fixed", "($c ? $a : $b)", c=condition(scope), a=first, b=second)
    if roll < 0.35 and (held := member(scope, ("double *",))):
        return held
    while not (chosen := array(scope, writing, "double")).lasting and lasting:
        pass
    if chosen.length == WINDOW or roll > 0.7:
        return node("fixed", chosen.name)
    return node("fixed", f"({chosen.name} + $i)", i=index(scope, chosen.length - WINDOW + 1))
