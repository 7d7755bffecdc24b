"""Local memory, pointers, structs and block copies. Every element is set before it is read."""

from __future__ import annotations

from dataclasses import replace

from fuzz.expressions import array, condition, index, member, place, real, record, window
from fuzz.scope import LENGTH, WINDOW, Array, Layout, Records, Scope, maker
from fuzz.syntax import Node, joined, node, statement

# How to get at least $n elements of type $t as $a, and how to give them back.
STORAGE = (
    ("$t $a[$n];", ""),
    ("$t $a[$n];", ""),
    ("static $t $a[$n];", ""),
    ("$t $a[$n + $extra];", ""),
    ("$t *$a = malloc($n * sizeof *$a);", "free($a);"),
    ("$t *$a = malloc(($n + $extra) * sizeof *$a);", "free($a);"),
    ("$t *$a = calloc($n, sizeof *$a);", "free($a);"),
)


def _floating(scope: Scope) -> str:
    return "float" if scope.unit.single and scope.dice.random() < 0.5 else "double"


def layout(scope: Scope) -> Layout:
    members = []
    for position in range(scope.dice.choice((2, 2, 3, 4, 6))):
        others = [(kind, 0) for kind in ("int", "long", "char", "short", "double *", "double *")]
        reals = [(_floating(scope), length) for length in (0, 0, 0, 2, 3)]
        kind, length = scope.dice.choice(reals + [*others, ("int", 2)] * bool(position))
        members.append((kind, f"m{position}", length))
    scope.dice.shuffle(members)
    name = scope.fresh_global("record")
    fields = " ".join(f"{kind} {m}{f'[{n}]' if n else ''};" for kind, m, n in members)
    scope.unit.definitions.append(node("fixed", f"typedef struct {{ {fields} }} {name};\n", name))
    return Layout(name, tuple(members))


def literal(scope: Scope, shape: Layout) -> Node:
    def value(kind: str, length: int) -> Node:
        if length:
            elements = [value(kind, 0) for _ in range(length)]
            return node("fixed", "{$v}", v=joined("fixed", elements, ", "))
        if kind == "double *":
            return window(scope, lasting=True)
        return real(scope, 0) if kind in ("double", "float") else index(scope, LENGTH)

    values = [value(kind, length) for kind, _, length in shape.members]
    return node("fixed", f"({shape.name}){{$v}}", v=joined("fixed", values, ", "))


def _stored(scope: Scope, kind: str, name: str, length: int, fill: Node, inner: Scope) -> Node:
    """A block that allocates and fills, runs statements, and reads something back."""
    acquire, release = scope.dice.choice(STORAGE)
    if "calloc" in acquire and kind in ("double", "float") and scope.dice.random() < 0.6:
        fill = node("fixed", "")
    regrow = ""
    if release and scope.dice.random() < 0.3:
        regrow = "$a = realloc($a, ($n + 3 * $extra) * sizeof *$a);\n"
    return statement(
        f"{{\n{acquire}\n$fill$first{regrow}$second$last\n{release}\n}}",
        name,
        t=kind,
        a=name,
        n=length,
        extra=index(scope, LENGTH, varying=True),
        fill=fill,
        first=inner.block(1, 2),
        second=inner.block(0, 2),
        last=statement("$p += 0.4 * sin($e);", p=place(scope), e=real(inner, 1)),
    )


@maker(3, nests=True)
def local_array(scope: Scope) -> Node:
    name, counter, kind = scope.fresh("a"), scope.fresh("i"), _floating(scope)
    forms = ["for (int $i = 0; $i < 8; $i++) $a[$i] = $e;\n"] * 2
    forms.append("memset($a, 0, 8 * sizeof *$a);\n")
    if kind == "double":
        forms.append("memmove($a, $v, 32);\nmemmove($a + 4, $w, 32);\n")
    fill = node(
        "fixed",
        scope.dice.choice(forms),
        a=name,
        i=counter,
        e=real(scope.plus(counters=(counter, LENGTH - 1)), 1),
        v=window(scope, writing=False),
        w=window(scope, writing=False),
    )
    return _stored(scope, kind, name, LENGTH, fill, scope.plus(arrays=Array(name, element=kind)))


@maker(2, nests=True)
def local_records(scope: Scope) -> Node:
    name, counter, shape = scope.fresh("r"), scope.fresh("i"), scope.dice.choice(scope.unit.layouts)
    length = scope.dice.randint(1, 4)
    fill = node(
        "fixed",
        f"for (int {counter} = 0; {counter} < {length}; {counter}++) {name}[{counter}] = $v;\n",
        v=literal(scope.plus(counters=(counter, length - 1)), shape),
    )
    inner = scope.plus(records=Records(name, shape, length))
    return _stored(scope, shape.name, name, length, fill, inner)


@maker(1, nests=True)
def local_scalar(scope: Scope) -> Node:
    name = scope.fresh("t")
    return statement(
        f"{{\n{_floating(scope)} {name} = $e;\n$body$p = {name};\n}}",
        name,
        e=real(scope),
        body=scope.plus(scalars=name).block(),
        p=place(scope),
    )


@maker(2, nests=True)
def alias(scope: Scope) -> Node:
    name, writing = scope.fresh("p"), scope.dice.random() < 0.5
    return statement(
        f"{{\n{'' if writing else 'const '}double *{name} = $w;\n$body}}",
        name,
        w=window(scope, writing),
        body=scope.plus(arrays=Array(name, WINDOW, writing)).block(2, 3),
    )


@maker(0.7, nests=True)
def linked_list(scope: Scope) -> Node:
    counter, cursor = scope.fresh("i"), scope.fresh("link")
    return statement(
        "{\nstruct $q { double value; struct $q *next; } *$h = 0, *$q;\n"
        "for (int $i = 0; $i < $n; $i++) {\n$q = malloc(sizeof *$q);\n"
        "*$q = (struct $q){$e, $h};\n$h = $q;\n}\n"
        "while (($q = $h)) {\n$body$h = $q->next;\nfree($q);\n}\n}",
        cursor,
        q=cursor,
        h=scope.fresh("head"),
        i=counter,
        n=index(scope, LENGTH),
        e=real(scope.plus(counters=(counter, LENGTH - 1)), 1),
        body=replace(scope, jumps=()).plus(scalars=f"{cursor}->value").block(),
    )


@maker(1.5)
def repoint(scope: Scope) -> Node | None:
    target = member(scope, ("double *",))
    if scope.pointers and (not target or scope.dice.random() < 0.6):
        target = node("fixed", scope.dice.choice(scope.pointers))
    return target and statement("$t = $w;", t=target, w=window(scope, lasting=True))


@maker(1.5)
def block_copy(scope: Scope) -> Node:
    target = array(scope, writing=True)
    source = array(scope, False, target.element)
    count = scope.dice.randint(1, WINDOW)
    forms = ["memmove($a + $i, $b + $j, $n * sizeof *$a);"] * 2
    forms += ["memset($a + $i, 0, $n * sizeof *$a);", "for (int k = 0; k < $n; k++) $a[k] = $b[k];"]
    forms.append("{\n$t kept[4];\nmemcpy(kept, $b, sizeof kept);\n$u = $e;\n" + _RESTORE)
    return statement(
        scope.dice.choice(forms),
        a=target.name,
        b=source.name,
        t=target.element,
        i=index(scope, target.length - count + 1),
        j=index(scope, source.length - count + 1),
        n=scope.dice.choice((count, index(scope, count + 1, varying=True))),
        u=place(scope),
        e=real(scope, 1),
    )


_RESTORE = "memcpy($a + $i, kept, $n * sizeof *kept);\n}"


@maker(0.3)
def copy_as_bits(scope: Scope) -> Node:
    return statement(
        "{\nunsigned long long bits;\nmemcpy(&bits, $a, 8);\nif ($c) memcpy($b + 1, &bits, 8);\n}",
        a=window(scope, writing=False),
        b=window(scope),
        c=condition(scope),
    )


@maker(3)
def record_copy(scope: Scope) -> Node | None:
    if not scope.records:
        return None
    chosen = scope.recent(scope.records)
    shape = chosen.layout
    forms = ["$a = $b;", "$a = $v;", "$a = $c ? $b : $d;", "memmove(&$a, &$b, sizeof($t));"]
    forms.append("{\n$t kept = $a;\n$a = $b;\n$b = kept;\n}")
    if all(kind != "double *" for kind, _, _ in shape.members):
        forms.append("memset(&$a, 0, sizeof($t));")
    if chosen.length > 1:
        forms += ["memmove($r + 1, $r, $n * sizeof *$r);", "memmove($r, $r + 1, $n * sizeof *$r);"]
    return statement(
        scope.dice.choice(forms),
        t=shape.name,
        r=chosen.name,
        n=index(scope, max(chosen.length, 1)),
        c=condition(scope),
        v=literal(scope, shape),
        **{key: record(scope, shape) for key in "abd"},
    )
