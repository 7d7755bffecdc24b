"""Small cases whose derivative gradalog may decline to give: it refuses them with a file and a
line, or stops with a message. A wrong value fails like any other."""

from __future__ import annotations

from dataclasses import replace

from fuzz import effects, functions
from fuzz.functions import Case
from fuzz.scope import LENGTH, Array, Scope
from fuzz.syntax import Node, node, statement

# How `$f` remembers `sin(t) * t` in its statics `$a`.
MEMORIES = (
    "if (t != $a[0]) $a[0] = t, $a[1] = sin(t) * t;\nreturn $a[1];",
    "if (fabs(t - $a[0]) < 1e-13) return $a[1];\n$a[0] = t;\nreturn $a[1] = sin(t) * t;",
    "if (memcmp(&t, $a, 8)) {\nmemcpy($a, &t, 8);\n$a[1] = sin(t) * t;\n}\nreturn $a[1];",
    "for (int i = 0; i < 4; i += 2) if ($a[i] == t) return $a[i + 1];\n"
    "$a[2] = $a[0], $a[3] = $a[1];\n$a[0] = t;\nreturn $a[1] = sin(t) * t;",
)
# How `$e` comes back as `$z`.
TEXTS = (
    'snprintf($a, sizeof $a, "%.17g", (double)$e);\n$z = strtod($a, 0);',
    'sprintf($a, "%a", (double)$e);\nsscanf($a, "%la", &$z);',
    'snprintf($a, sizeof $a, "%d %.17e", 1, (double)$e);\n$z = atof($a + 2);',
    'FILE *file = fmemopen($a, sizeof $a, "w+");\ndouble sent = $e;\nfwrite(&sent, 8, 1, file);\n'
    "rewind(file);\nfread(&$z, 8, 1, file);\nfclose(file);",
)


def remembered_result(scope: Scope) -> tuple[Scope, Node]:
    memory, name = scope.fresh_global("memory"), scope.fresh_global("remembering")
    effects.define_static(scope, memory, "double $a[4];", "memset($a, 0, sizeof $a);")
    text = f"static double $f(double t) {{\n{scope.dice.choice(MEMORIES)}\n}}\n"
    scope.unit.definitions.append(node("fixed", text, name, f=name, a=memory))
    return scope, statement(f"s = {name}(0.3171 + s * u);")


def kept_buffer(scope: Scope) -> tuple[Scope, Node]:
    name = scope.fresh_global("work")
    effects.define_static(scope, name, "double *$a;", "free($a), $a = 0;")
    get = scope.dice.choice(("if (!$a) $a = malloc(64);", "$a = realloc($a, 64 + 8 * n);"))
    template = f"{get}\nfor (int i = 0; i < 8; i++) $a[i] = x[i] * s;\nu = sin($a[n] * $a[1]);"
    return scope.plus(arrays=Array(name)), node("fixed", template + "\n", a=name)


def constant_alias(scope: Scope) -> tuple[Scope, Node]:
    """The harness passes `y` for `c`, so all of it is written before `c` is read."""
    return scope, node(
        "fixed", "for (int i = 0; i < 8; i++) y[i] = x[i] * sin(y[i]);\ns *= c[n];\n"
    )


def global_alias(scope: Scope) -> tuple[Scope, Node]:
    """The harness sets `watched` to `x`."""
    use = scope.dice.choice(("s *= watched[n];", "watched[n] *= sin(u);", "watched[2] = 0.4;"))
    return scope.plus(arrays=Array("watched", LENGTH)), statement(use)


def through_text(scope: Scope) -> tuple[Scope, Node]:
    template = f"{{\nchar $a[48];\ndouble $z;\n{scope.dice.choice(TEXTS)}\ns *= sin($z);\n}}"
    return scope, statement(template, a="text", z="parsed", **effects.holes(scope))


HAZARDS = (remembered_result, kept_buffer, constant_alias, global_alias, through_text)


def generate(seed: int) -> Case:
    scope = functions.begin(seed, {}, warm=True)
    hazard = HAZARDS[seed % len(HAZARDS)]
    case = functions.finish(scope, depths=(1, 2), start=hazard)
    return replace(case, hazard=hazard.__name__.replace("_", " "), warm=True)
