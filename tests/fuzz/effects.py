"""Statements whose meaning is not all in the function: library calls that steer it, statics that
outlive a call, and functions with rules."""

from __future__ import annotations

from dataclasses import replace

from fuzz import functions
from fuzz.expressions import bounded, condition, index, place, real, window
from fuzz.functions import Case
from fuzz.scope import LENGTH, WINDOW, Array, Maker, Scope, nesting
from fuzz.syntax import Node, node, statement

# Each leaves a number from 0 to 7 in `$r`. $v and $w are windows, $n is below 8 and $j below 4.
STEERING = (
    "double $a[4];\nmemcpy($a, $v, 32);\n$first$r = !memcmp($a, $v, 8 * ($j + 1));",
    "int $a[4], $z[4] = {0, 1, 1, 0};\nfor (int $i = 0; $i < 4; $i++) $a[$i] = $v[$i] > 0.2171;\n"
    "$first$r = memcmp($a, $z, sizeof(int) * $j) > 0;",
    "char $a[8] = {0};\nfor (int $i = 0; $i < 4; $i++) $a[$i] = $v[$i] > 0.0317 ? 'p' : 0;\n"
    "$first$r = strlen($a);",
    "char $a[4];\nfor (int $i = 0; $i < 4; $i++) $a[$i] = 'a' + ($v[$i] < 0.4171);\n"
    "const char *$z = memchr($a, 'b', $j + 1);\n$first$r = $z ? $z - $a : 5;",
    'char $a[24];\nsnprintf($a, sizeof $a, "%d:%d", (int)$n, (int)$c);\n$first\n'
    'int $z = 0;\nsscanf($a, "%d:%d", &$r, &$z);\n$r = ($r + $z) % 8;',
    'char $a[24];\n$r = snprintf($a, sizeof $a, "%d", $c ? 12 : -345);\n$first'
    "$r = ($r + abs(atoi($a))) % 8;",
    'errno = 0;\nlong $z = strtol($c ? "99999999999999999999" : "3", 0, 10);\n'
    "$r = errno == ERANGE ? 6 : $z;",
    "double $z = 0;\nerrno = 0;\nfor (int $i = 0; $i <= $j; $i++) $z += log($v[$i] + 0.1371);\n"
    "$r = math_errhandling & MATH_ERRNO ? errno == EDOM : $z != $z;\nif (!$r) $p = tanh($z);",
    "volatile double $a = $e + 0.0713, $z;\nfeclearexcept(FE_INVALID);\n$z = sqrt($a);\n"
    "$r = !fetestexcept(FE_INVALID);",
    "int $z;\ndouble $a = frexp(2.1371 + $s, &$z);\n$first$p = $a;\n$r = $z;",
    "double $z, $a = modf(2.1371 + 1.9 * $s, &$z);\n$first$p = $a;\n$r = $z;",
    "int $z;\n$p = remquo(4.1371 + 2 * $s, 1.3, &$z);\n$r = $z & 7;",
    "double $a[4];\nfor (int $i = 0; $i < 4; $i++) $a[$i] = $v[$i] + 0.0137 * $i;\n"
    "qsort($a, $j + 1, sizeof *$a, ascending);\n$first$p = $a[$j / 2];\n$r = $a[0] > 0.2171;",
    "double $a[4];\nfor (int $i = 0; $i < 4; $i++) $a[$i] = $v[$i] * $s;\n"
    "$r = fwrite($a, 8, $j + 1, lib_sink());\n$r = ($r + lib_sunk_above()) % 8;",
    "$r = rand() % 8;",
    "$r = lib_ticket();",
    "$r = lib_scramble($n);",
    "$r = lib_largest($v, $j + 1);",
    "double $a[4];\nfor (int $i = 0; $i < 4; $i++) $a[$i] = $v[$i] * $s;\n"
    "$r = lib_count_above($a, $j + 1);",
    "int $a[4];\nlib_ranks($v, 4, $a);\n$first$r = $a[$j];",
)
ASCENDING = (
    "static int $f(const void *a, const void *b) {\n"
    "return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);"
    "\n}\n"
)
# How a static `$a` comes to be four doubles that hold `$v`: its declaration, reset and use.
_FILL = "for (int $i = 0; $i < 4; $i++) $a[$i] = $v[$i] * $s;"
STATICS = (
    ("double $a[4];", "memset($a, 0, sizeof $a);", _FILL),
    ("double $a[4];", "memset($a, 0, sizeof $a);", "$a[$j] = 0.5 * $a[$j] + $s;"),
    ("double *$a;", "free($a), $a = 0;", f"free($a);\n$a = malloc(32 + 8 * $n);\n{_FILL}"),
)


def holes(scope: Scope) -> dict[str, object]:
    return {
        "i": scope.fresh("i"),
        "n": index(scope, LENGTH),
        "j": index(scope, WINDOW),
        "v": window(scope, writing=False),
        "w": window(scope),
        "e": real(scope, 1),
        "s": bounded(scope),
        "c": condition(scope),
        "p": place(scope),
        "q": place(scope),
    }


def define_static(scope: Scope, name: str, declaration: str, reset: str) -> None:
    texts = (text.replace("$a", name) + "\n" for text in (f"static {declaration}", reset))
    scope.unit.definitions.append(node("fixed", next(texts), name, next(texts)))


@nesting
def steering(scope: Scope) -> Node:
    template, result = scope.dice.choice(STEERING), scope.fresh("k")
    if "ascending" in template:
        name = scope.fresh_global("ascending")
        scope.unit.definitions.append(node("fixed", ASCENDING, name, f=name))
        template = template.replace("ascending", name)
    steered = scope.plus(counters=(result, LENGTH - 1))
    return statement(
        f"{{\nint $r;\n{template}\n$body$q += 0.1 * $r * $t;\n}}",
        result,
        r=result,
        a=scope.fresh("a"),
        z=scope.fresh("z"),
        t=bounded(scope),
        first=scope.block(0, 1),
        body=steered.block(0, 1),
        **holes(scope),
    )


@nesting
def lasting_array(scope: Scope) -> Node:
    declaration, reset, use = scope.dice.choice(STATICS)
    name = scope.fresh_global("kept")
    define_static(scope, name, declaration, reset)
    # A call in the body could replace the buffer while it is in use.
    inner = replace(scope, calls=()).plus(arrays=Array(name, WINDOW))
    template = f"{{\n{use}\n$body$p = $a[$j] * sin($a[3]);\n}}"
    return statement(template, name, a=name, body=inner.block(0, 2), **holes(scope))


def lasting_counter(scope: Scope) -> Node:
    name = scope.fresh_global("calls")
    define_static(scope, name, "int $a;", "$a = 0;")
    return statement("$p += 0.1 * ($a++ % 5) * $s;", a=name, **holes(scope))


def rule_on_values(scope: Scope) -> Node:
    forms = ("$p = lib_softplus($s);", "$p = lib_blend($e, $j, $s);", "$p = lib_cube($s);")
    return statement(scope.dice.choice(forms), **holes(scope))


@nesting
def rule_on_pointers(scope: Scope) -> Node:
    """The buffer that the rule is given is mostly used again afterwards."""
    name = scope.fresh("a")
    acquire, release = scope.dice.choice(
        (("double $a[4];", ""), ("double *$a = malloc(32);", "free($a);"))
    )
    forms = (
        "double $z = lib_norm($a, $j + 1);\n$body$p = sin($z) * $a[1];",
        "double $z = lib_norm($a, 4);\n$a[$j] = $s;\n$body$p = sin($z * lib_norm($a, 4));",
        "lib_squares($w, $a, $j + 1);\n$body$p = $a[2];",
        "lib_squares($a, $a, 4);\n$body$p = $a[$j];",
        "lib_squares($w, $v, $j);\n$body$p = $a[0];",
    )
    return statement(
        f"{{\n{acquire}\n{_FILL}\n{scope.dice.choice(forms)}\n{release}\n}}",
        name,
        a=name,
        z=scope.fresh("z"),
        body=replace(scope, jumps=()).plus(arrays=Array(name, WINDOW)).block(0, 1),
        **holes(scope),
    )


WEIGHTS: dict[Maker, float] = {
    steering: 24,
    lasting_array: 6,
    lasting_counter: 2,
    rule_on_values: 5,
}


def generate(seed: int, pointer_rules: bool) -> Case:
    weights, warm = WEIGHTS | {rule_on_pointers: 12} if pointer_rules else WEIGHTS, seed % 2 == 1
    scope = functions.begin(seed, weights, warm)
    return replace(functions.finish(scope, depths=(2, 2, 3), most_helpers=1), warm=warm)
