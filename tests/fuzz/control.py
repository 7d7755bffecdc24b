"""Assignments, branches, loops and jumps."""

from __future__ import annotations

from dataclasses import replace

from fuzz.expressions import array, bounded, condition, index, member, place, real
from fuzz.scope import LENGTH, Scope, maker
from fuzz.syntax import Node, joined, statement

# In the body, 0 <= $i < LENGTH, and `continue` makes progress. $n and $m are below LENGTH.
LOOPS = (
    "for (int $i = 0; $i < $n; $i++) {\n$body}",
    "for (int $i = 0; $i < 8; $i++) {\n$body}",
    "for (long $i = $m; $i <= $n; $i++) {\n$body}",
    "for (int $i = $n; $i >= 0; $i--) {\n$body}",
    "for (int $i = 7; $i > (int)$n; $i -= 2) {\n$body}",
    "for (int $i = $m; $i < 8; $i += 3) {\n$body}",
    "for (int $i = 0, $k = 1 + $m; $i < 8; $i += $k) {\n$body}",
    "for (unsigned $i = $n; $i-- > 0;) {\n$body}",
    "for (size_t $i = $n; $i < 8; $i--) {\n$body}",
    "for (size_t $i = 0, $k = $n; $i != $k; $i++) {\n$body}",
    "for (unsigned $i = 1; $i <= (unsigned)$n; $i *= 2) {\n$body}",
    "for (int $i = $n; $i; $i >>= 1) {\n$body}",
    "for (int $i = 0, $k = $n; $i < $k; $i++, $k--) {\n$body}",
    "for (unsigned char $k = 253 + $m; $k != 5; $k++) {\nint $i = $k & 7;\n$body}",
    "for (int $k = -$m; $k < (int)$n - 3; $k += 2) {\nint $i = $k & 7;\n$body}",
    "for (double $k = 0.05; $k < 0.25 * $n; $k += 0.25) {\nint $i = 4 * $k;\n$body}",
    "for (int $i = 0; $i < 6 && $c; $i++) {\n$body}",
    "{\nint $i = $n;\nwhile ($i > 0) {\n$i--;\n$body}\n}",
    "{\nint $i = 0;\ndo {\n$body} while (++$i < $n);\n}",
    "{\nint $i = 0;\ndo {\n$body} while ($c && ($i += 2) < 8);\n}",
    "{\nint $i = 0;\nfor (;; $i++) {\nif ($i > 4) break;\n$body}\n$p = sin($i * $e);\n}",
    "{\nint $i = -1;\nwhile (($i += 1 + $c) < 7) {\n$body}\n}",
)


@maker(8)
def assignment(scope: Scope) -> Node:
    return statement("$p = $e;", p=place(scope), e=real(scope))


@maker(4)
def update(scope: Scope) -> Node:
    forms = ("$p += 0.3 * $s;", "$p -= 0.2 * $s;", "$p *= $s;", "$p /= 2 + $s;")
    return statement(scope.dice.choice(forms), p=place(scope), s=bounded(scope))


@maker(1)
def swap(scope: Scope) -> Node:
    return statement(
        "{\ndouble $t = $a;\n$a = $b;\n$b = $t;\n}",
        t=scope.fresh("t"),
        a=place(scope),
        b=place(scope),
    )


@maker(1)
def integer_assignment(scope: Scope) -> Node | None:
    target = member(scope, ("int", "long", "char", "short"))
    if scope.integers and (not target or scope.dice.random() < 0.5):
        target = Node("fixed", (scope.dice.choice(scope.integers),))
    return target and statement("$t = $i;", t=target, i=index(scope, LENGTH))


@maker(2)
def jump(scope: Scope) -> Node | None:
    if not scope.jumps:
        return None
    template = f"if ($c) {scope.recent(scope.jumps)};"
    return statement(template, c=condition(scope), e=real(scope, 1))


@maker(3, nests=True)
def branch(scope: Scope) -> Node:
    template = scope.dice.choice(("if ($c) {\n$a}", "if ($c) {\n$a} else {\n$b}"))
    return statement(template, c=condition(scope), a=scope.block(1, 2), b=scope.block(1, 2))


@maker(1, nests=True)
def switch(scope: Scope) -> Node:
    labels = [f"case {each}" for each in scope.dice.sample(range(5), 2)] + ["default"]
    scope.dice.shuffle(labels)
    endings = ("", "break;", "break;")
    arms = [
        statement(f"{label}:;\n$a\n{scope.dice.choice(endings)}", a=scope.block(1, 1))
        for label in labels
    ]
    return statement("switch ($i) {\n$a}", i=index(scope, 5, True), a=joined("fixed", arms))


def _in_loop(scope: Scope) -> Scope:
    return scope.plus(jumps="break").plus(jumps="continue")


@maker(6, nests=True)
def loop(scope: Scope) -> Node:
    counter = scope.fresh("i")
    return statement(
        scope.dice.choice(LOOPS),
        counter,
        "break",
        "continue",
        i=counter,
        k=scope.fresh("k"),
        n=index(scope, LENGTH),
        m=index(scope, 3),
        c=condition(scope),
        p=place(scope),
        e=real(scope, 0),
        body=_in_loop(scope).plus(counters=(counter, LENGTH - 1)).block(),
    )


@maker(1.5, nests=True)
def pointer_loop(scope: Scope) -> Node:
    walked, cursor = array(scope, writing=True), scope.fresh("q")
    forms = (
        "for ($t *$q = $a, *$z = $q + $n; $q < $z; $q++) {\n$body}",
        "for ($t *$z = $a, *$q = $z + $n; $q != $z; $q--) {\n$body}",
        "for ($t *$q = $a, *$z = $q + ($n & 6); $q != $z; $q += 2) {\n$body}",
    )
    return statement(
        scope.dice.choice(forms),
        cursor,
        "break",
        "continue",
        t=walked.element,
        q=cursor,
        z=scope.fresh("end"),
        a=walked.name,
        n=index(scope, walked.length),
        body=_in_loop(scope).plus(scalars=f"(*{cursor})").block(),
    )


@maker(1.5, nests=True)
def reduction(scope: Scope) -> Node:
    """A sum that no other statement reads, over up to 40 trips so that it is worth vectorising."""
    total, counter = scope.fresh("sum"), scope.fresh("i")
    inner = scope.plus(counters=(counter, 39))
    return statement(
        "{\ndouble $t = 0;\nfor (int $i = 0; $i < 5 * $n; $i++) {\n$body$t += $a * $b;\n}\n"
        "$p = sin(0.1 * $t);\n}",
        counter,
        t=total,
        i=counter,
        n=index(scope, LENGTH),
        body=replace(inner, depth=1, calls=()).block(0, 2),
        a=real(inner, 1),
        b=real(inner, 0),
        p=place(scope),
    )


@maker(1, nests=True)
def forward_goto(scope: Scope) -> Node:
    label = scope.fresh("skip")
    body = scope.plus(jumps=f"goto {label}").block(2, 3)
    return statement("{\n$body}\n$l:;", label, l=label, body=body)


@maker(0.7, nests=True)
def loop_with_two_entries(scope: Scope) -> Node:
    counter = scope.fresh("i")
    inner = scope.plus(counters=(counter, LENGTH - 1))
    return statement(
        "{\nint $i = 0;\nif ($c) goto $middle;\n$top:;\n$a$middle:;\n$b\n"
        "if (++$i < $n) goto $top;\n}",
        counter,
        i=counter,
        c=condition(scope),
        n=index(scope, LENGTH),
        top=scope.fresh("top"),
        middle=scope.fresh("middle"),
        a=inner.block(1, 2),
        b=inner.block(1, 1),
    )
