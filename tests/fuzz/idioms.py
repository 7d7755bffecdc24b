"""Ways of using memory that strain the points-to, stride and type analyses."""

from __future__ import annotations

from dataclasses import replace

from fuzz.expressions import condition, index, place, real, window
from fuzz.scope import LENGTH, WINDOW, Array, Scope, maker
from fuzz.syntax import Node, statement

# Each declares and fills `$a`, has a `$body` that may use the scalars and windows listed after it,
# and ends by reading. $n is below 8, $j and $k below 4, and $v and $w are windows.
IDIOMS: tuple[tuple[str, tuple[str, ...], tuple[str, ...]], ...] = (
    (  # a matrix, by rows and by columns
        "double $a[4][4];\nfor (int $i = 0; $i < 16; $i++) $a[$i / 4][$i % 4] = $v[$i % 4] * $s;\n"
        "$body\nfor (int $i = 0; $i < 4; $i++) $w[$i] = $a[$i][$j] * sin($a[$k][$i]);",
        ("$a[1][2]", "$a[n % 4][3]"),
        ("$a[2]", "$a[n % 4]"),
    ),
    (  # rows on the heap
        "double **$a = malloc(3 * sizeof *$a);\n"
        "for (int $i = 0; $i < 3; $i++) $a[$i] = memcpy(malloc(32), $v, 32);\n$body\n"
        "for (int $i = 0; $i < 3; $i++) {\n$w[$i] = $a[$i][$j];\nfree($a[$i]);\n}\nfree($a);",
        (),
        ("$a[0]", "$a[n % 3]"),
    ),
    (  # a table of pointers that is shifted
        "double *$a[3] = {$v, $w, $u};\nfor (int $i = 0; $i < $j; $i++) {\n$body\n"
        "double *first = $a[0];\nmemmove($a, $a + 1, 2 * sizeof *$a);\n$a[2] = first;\n}\n"
        "$p = $a[1][$k];",
        (),
        ("$a[0]", "$a[2]"),
    ),
    (  # two buffers that trade places
        "double $z[4] = {0}, *$a[2] = {$z, $v};\nfor (int $i = 0; $i < $n; $i++) {\n"
        "for (int k = 0; k < 4; k++) $a[0][k] = $a[1][k] * cos($a[1][3 - k]);\n$body\n"
        "double *old = $a[0];\n$a[0] = $a[1];\n$a[1] = old;\n}\n$p = $z[$j];",
        (),
        ("$a[0]", "$a[1]"),
    ),
    (  # arrays inside nested structs
        "struct { int id; struct { double v[4]; long k; } in[2]; double *to; } $a[2] = "
        "{{1, {{{$e, 0.2}, 2}}, $v}, {2, {{{0.1}}, {{$f, $g}, 3}}, $w}};\n"
        "if ($c) $a[$j & 1].in[$k & 1] = $a[1].in[1];\n$body\nif ($d) $a[0] = $a[1];\n"
        "$a[0].to[$a[0].id] = $a[0].in[$j & 1].v[$k] * sin($a[1].in[1].v[$a[1].in[1].k]);",
        ("$a[0].in[0].v[0]",),
        ("$a[n & 1].in[1].v", "$a[0].in[n & 1].v", "$a[1].to"),
    ),
    (  # a block that holds integers and then reals
        "void *$z = malloc(32);\nfor (int $i = 0; $i < 8; $i++) ((int *)$z)[$i] = ($i + $n) & 3;\n"
        "$p = sin($v[((int *)$z)[$n]]);\ndouble *$a = memcpy($z, $w, 32);\n$body\n"
        "$q = $a[$j];\nfree($z);",
        (),
        ("$a",),
    ),
    (  # a tagged union
        "struct { int tag; union { double real; long whole; double *to; }; } $a[3];\n"
        "for (int $i = 0; $i < 3; $i++) {\n$a[$i].tag = ($i + $j) % 3;\n"
        "if ($a[$i].tag == 0) $a[$i].real = $e;\nelse if ($a[$i].tag == 1) $a[$i].whole = $k;\n"
        "else $a[$i].to = $v;\n}\n$body\nfor (int $i = 0; $i < 3; $i++) {\n"
        "$w[$i] *= sin($a[$i].tag == 0 ? $a[$i].real : $a[$i].tag == 1 ? $a[$i].whole"
        " : *$a[$i].to);\n}",
        (),
        (),
    ),
    (  # sweeps long enough to be vectorised, in place
        "$t $a[40];\nint $z = 5 + 5 * $n;\nfor (int $i = 0; $i < 40; $i++) $a[$i] = $v[$i & 3];\n"
        "$body\nfor (int $i = 0; $i < $z - 1; $i++) $a[$i] = $a[$i + 1] / (1 + $a[$i] * $a[$i]);\n"
        "for (int $i = $z - 1; $i >= 0; $i--) if ($a[$i] > 0.2171) $a[$i] /= 1 + $a[$i];\n"
        "for (int $i = 0; $i < $z; $i++) $w[$i & 3] += 0.1 * sin($a[$i]);",
        ("$a[n]", "$a[3]"),
        (),
    ),
    (  # a stack that grows one element at a time
        "double *$a = memcpy(malloc(32), $v, 32);\nint $z = 4;\n"
        "for (int $i = 0; $i < $n; $i++) {\n$a = realloc($a, ($z + 1) * sizeof *$a);\n"
        "$a[$z] = $a[$z - 1] * cos($a[$z - 3]);\n$z++;\n$body\n}\n$p = $a[$z - 1];\nfree($a);",
        ("$a[$z - 1]",),
        ("$a",),
    ),
    (  # an insertion sort of keyed records
        "struct { int from; double key; } $a[4], $z;\n"
        "for (int $i = 0; $i < 4; $i++) {\n$z.from = $i, $z.key = $v[$i] + 0.0137 * $i;\n"
        "int k = $i;\nfor (; k > 0 && $a[k - 1].key > $z.key; k--) $a[k] = $a[k - 1];\n"
        "$a[k] = $z;\n}\n$body\n$w[$a[$j].from] = $a[$k].key;",
        ("$a[n & 3].key",),
        (),
    ),
    (  # a copy through byte pointers
        "double $a[4];\nconst unsigned char *$z = (const unsigned char *)$v;\n"
        "for (int $i = 0; $i < 4; $i++) memcpy((char *)$a + 8 * $i, $z + 24 - 8 * $i, 8);\n"
        "$body\n$p = $a[$j];",
        (),
        ("$a",),
    ),
    (  # a pointer that is advanced in memory
        "double $z[12] = {$e, 0.3, $f, 0.1, $g}, *$a[1] = {$z};\n"
        "for (int $i = 0, end = $n; $i < end; $i++) {\n$body\n$a[0][1] += sin(*$a[0]);\n$a[0]++;\n}"
        "\n$p = $a[0][0] * sin($z[$j]);",
        (),
        ("$a[0]",),
    ),
    (  # other floating types
        "long double $a = $e;\n_Complex double $z = __builtin_complex((double)$f, 0.4);\n$body\n"
        "for (int $i = 0; $i < $j; $i++) $z = $z * $z / (3 + $z * ~$z) + (double)sinl($a);\n"
        "$p = __real__ $z * sin(__imag__ $z);",
        ("$a",),
        (),
    ),
)


@maker(4, nests=True)
def idiom(scope: Scope) -> Node:
    template, scalars, windows = scope.dice.choice(IDIOMS)
    name, other = scope.fresh("a"), scope.fresh("z")

    def spelt(text: str) -> str:
        return text.replace("$a", name).replace("$z", other)

    inner = replace(scope, jumps=(), depth=min(scope.depth, 2))
    for each in scalars:
        inner = inner.plus(scalars=spelt(each))
    for each in windows:
        inner = inner.plus(arrays=Array(spelt(each), WINDOW))
    return statement(
        f"{{\n{spelt(template)}\n}}",
        name,
        other,
        t="float" if scope.unit.single else "double",
        i=scope.fresh("i"),
        s=f"{scope.dice.uniform(0.3, 0.9):.2f}",
        n=index(scope, LENGTH, varying=True),
        body=inner.block(1, 2),
        **{key: index(scope, WINDOW) for key in "jk"},
        **{key: window(scope) for key in "uvw"},
        **{key: real(scope, 1) for key in "efg"},
        **{key: place(scope) for key in "pq"},
        **{key: condition(scope) for key in "cd"},
    )
