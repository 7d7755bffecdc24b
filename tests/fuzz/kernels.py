"""Cases in the shapes of numerical kernels, with loops that are long enough for vectors: sums over
samples, and steps that work on arrays in place. Many choices make an optimisation just illegal."""

from __future__ import annotations

import random

from fuzz.functions import ATTRIBUTES, Case
from fuzz.loops import FORMULAS
from fuzz.syntax import joined, node, statement

J = "for (int j = 0; j < m; j++)"

# `i` is the sample, `v` its running value, and each F(a, b) one of the formulas.
SAMPLES = (
    "v = F(v, w[(i * 7) % count]);",
    "v = F(v, x[i % 8]) + s * 0.1;",
    f"{{ double y = 0; {J} y = 0.5 * y * v + x[j]; v = F(y, v); }}",
    f"{{ double y = 0; {J} y += F(w[i + j], v); v = sin(y); }}",
    f"{{ double y = 0; {J} for (int k = 0; k < j; k++) y += x[k] * F(v, w[j]); v = sin(y); }}",
    f"{{ {J} t[j] = F(x[j], v); {J} v = 0.5 * v + 0.2 * t[j] * t[m - j]; }}",
    f"{{ {J} t[j] = 0.3 * x[j] * w[i]; v += 0.5 * t[i % m]; }}",
    f"{{ double l[8] = {{0}}; {J} l[(j + i) % m] += F(v, x[j]); {J} v = F(v, l[j]); }}",
    f"{{ double l[8]; memcpy(l, w + i, m * 8); {J} l[j] *= sin(l[m - 1 - j] + v); v = l[i % m]; }}",
    f"{{ int at[8]; {J} at[j] = (i * j) % 8; {J} v = F(v, x[at[m - 1 - j]]); }}",
    f"{{ float l[8]; {J} l[j] = j + i; {J} v = F(v, l[m - 1 - j] / 16); }}",
    f"{{ double *h = calloc(m, 8); {J} h[j] += F(v, x[j]); {J} v = F(h[j], v); free(h); }}",
    f"{{ double *h = malloc(8 * (m + i % 2)); {J} h[j] = F(v, x[j]); v = h[i % m]; free(h); }}",
    "if (i % 13 == 5) v = F(exp(-v * v), s);",
    "if (n > 2) v = F(cos(v), s); else v = F(v, u);",
    "if (w[i] > 0.2137) v = F(cos(v), w[i + 1]);",
    "if (i == 17) continue;",
    "switch (i / 12) { case 0: v = sin(v); break; case 1: v *= cos(u); break; default: v = -v; }",
    "{ int k = 0; while (c[k % 8] + 0.2 * k < 0.1 * i) k++; v = F(v, x[k % 8]); }",
    "for (int j = 0; j < i % 3; j++) v = F(v, x[j]);",
    "total += 0.1 * F(v, u);",
    "if (i % 9) total -= 0.1 * v * v;",
    f"{J} total += 0.02 * F(v, x[j]);",
    f"{J} a[j] += 0.1 * F(v, x[j]);",
    "a[(i * i) % 5] -= 0.1 * v * v;",
    "b[i] = F(v, u);",
    "b[2 * i] = v * v, b[2 * i + 1] = F(v, s);",
)
SPOILERS = (
    "b[i / 2] = F(v, u);",
    "b[i] = v * v, b[i + 1] = F(v, s);",
    "a[1] = F(v, s);",
    "a[i % 3] += 0.1 * v * a[1];",
    "total += 0.1 * a[2];",
    "total = 0.9 * total + v;",
    "total = -total;",
    "u = F(v, s);",
    "last = F(v, s);",
    "if (i % 4 == 1) last = v * v;",
    "if (i % 5 == 2) t[0] = v;",
    "t[m] = 0.5 * v;",
    "total += 0.1 * t[1] * v;",
    "w[i + 1] = F(v, s);",
)

# `i` is the step. The arrays `a`, `b` and `t` may be parts of one block.
K = "for (int k = 1; k < count - 1; k++)"
STEPS = (
    f"{K} t[k] = 0.4 * (a[k - 1] * a[k + 1] - b[k] * a[k]);",
    f"{K} a[k] += 0.1 * (t[k] - t[k - 1]) * b[k + 1];",
    f"{K} {{ t[k] = F(a[k] + a[k + 1], b[k]); b[k] = 0.9 * b[k] + 0.1 * (a[k - 1] - a[k]); }}",
    f"{K} a[k] = 0.3 * (a[k - 1] + a[k + 1]) * cos(a[k]);",
    f"{K} b[k] = 0.5 * a[k - 1] - 0.2 * a[k + 1] + 0.1 * a[k] * t[k];",
    f"{K} t[k] = 0.4 * a[(k + count - 3) % count] * a[k + 2 < count ? k + 2 : 0] - 0.2 * a[k];",
    f"{K} b[k] += 0.1 * (t[k > 2 ? k - 3 : 0] * t[k + 4] - t[k + 1] * t[(2 * k) % count]);",
    f"{J} {{ double y = 0; for (int k = 0; k < m; k++) y += w[k * m + j] * a[k]; t[j] = sin(y); }}",
    f"{J} {{ double old = a[j]; a[j] = 0.5 * b[j]; {K} t[k] = 0.8 * t[k] + 0.1 * old * a[k]; }}",
    f"{K} t[k] += 0.1 * a[k % 8] * a[k % 8 + 1] + 0.1 * b[k < 9 ? k : k + 20];",
    f"{K} a[k + count / 2] = 0.7 * a[k] * a[k - 1];",
    "for (int k = count - 2; k > 0; k--) b[k] += 0.2 * (a[k + 1] * a[k - 1] - t[k] * t[k + 1]);",
    f"{J} {{ double y = 0; for (int k = 0; k < m; k++) y += w[j + k] * a[k]; t[j] = sin(y); }}",
    f"{J} {{ for (int k = 0; k < j; k++) a[j] -= 0.2 * a[k] * b[j * m + k]; a[j] = sin(a[j]); }}",
    f"{J} for (int k = 0; k < m; k++) {{ double y = b[j * m + k]; "
    "for (int l = 0; l < j && l < k; l++) y -= b[j * m + l] * b[l * m + k]; "
    "b[j * m + k] = sin(y); }",
    f"{J} for (int k = 0; k < m; k++) b[j * m + k] -= 0.1 * t[j] * t[k] * cos(b[k]);",
    f"{J} a[j] = 0.8 * t[j];",
    "memcpy(a, t + i % 2, m * 8);",
    "memmove(a + 1, a, m * 8);",
    "memset(t, 0, m * 8);",
    f"memset(t, 0, m * 8); {J} for (int k = 0; k < m + i; k++) t[k] += 0.1 * a[j] * sin(b[k]);",
    "{ double *held = a; a = b; b = held; }",
    f"{{ double y = 0; {K} y += a[k] * t[k]; total += sin(y / count); }}",
    f"{{ double top = a[0]; {K} if (a[k] + 0.01 * k > top) top = a[k] + 0.01 * k; total += top; }}",
    "if (i % 2) a[i] = sin(a[i] * b[1]);",
    "y[i % 8] += 0.1 * a[2] * b[3];",
)
SIZE = "(2 * count + 64)"
PLACES = (
    f"double *a = malloc(8 * {SIZE}), *b = malloc(8 * {SIZE}), *t = malloc(8 * {SIZE});"
    "|free(a), free(b), free(t);",
    f"double *all = malloc(24 * {SIZE}), *a = all, *b = a + {SIZE}, *t = b + {SIZE};|free(all);",
    "double rooms[3][256], *a = rooms[0], *b = rooms[1], *t = rooms[2];|",
    "double one[256], two[256], t[256], *a = one, *b = two;|",
    f"double *all = malloc(24 * {SIZE}), *a = all, *b = a + n, *t = b + {SIZE};|free(all);",
)


def filled(dice: random.Random, text: str) -> str:
    """With a formula for each F(a, b). Their arguments hold no commas."""
    while (start := text.find("F(")) >= 0:
        end, depth = start + 2, 1
        while depth:
            depth, end = depth + {"(": 1, ")": -1}.get(text[end], 0), end + 1
        a, b = text[start + 2 : end - 1].split(", ")
        text = f"{text[:start]}({dice.choice(FORMULAS).format(a=f'({a})', b=f'({b})')}){text[end:]}"
    return text


def generate(seed: int) -> Case:
    dice = random.Random(f"kernel {seed}")
    is_sum, scores = dice.random() < 0.6, dice.random() < 0.6
    if is_sum:
        lines = dice.choices(SAMPLES, k=dice.randint(1, 4))
        for spoiler in dice.choices(SPOILERS, k=dice.choice((0, 0, 1))):
            lines.insert(dice.randint(0, len(lines)), spoiler)
        head = "for (int i = 0; i < count; i++) {\ndouble v = w[i];"
        head = head.replace("i++", "i += 1 + n % 2") if dice.random() < 0.1 else head
        tail, place = "total += v * v / count;\n}", dice.choice((PLACES[0], PLACES[3]))
    else:
        lines = dice.choices(STEPS[: len(STEPS) - scores], k=dice.randint(2, 5))
        head, tail, place = "for (int i = 0; i < n + 1; i++) {", "}", dice.choice(PLACES)
    declarations, frees = place.split("|")
    every = f"for (int k = 0; k < {SIZE}; k++)"
    closing = [
        f"{every} total += sin({name}[k] + k) / count;" for name in "abt" if dice.random() < 0.5
    ]
    closing += ["total = sin(total);"] * (dice.random() < 0.3) + ["total += last * u;"]
    parameters = "const double *c, int n"
    if scores:
        start, end = f"double score_{seed}(double *x, {parameters})", "return total;\n}\n"
        end += f"void kernel_{seed}(double *x, double *y, {parameters}) {{\n"
        end += f"y[0] += score_{seed}(x, c, n);\n}}\n"
    else:
        start, end = (
            f"void kernel_{seed}(double *x, double *y, {parameters})",
            "y[0] += total;\n}\n",
        )
    kernel = node(
        "fixed",
        f"{dice.choice((ATTRIBUTES[0], *[ATTRIBUTES[2]] * 4))} {start} {{\n"
        f"int m = 7 - n % 3, count = {dice.choice((3, 9, 10, 17, 26))} + 8 * (n % 3);\n"
        f"double s = x[0], u = x[1], total = 0, last = 0, *w = malloc(8 * {SIZE});\n"
        f"{declarations}\n{every} w[k] = x[k % 8] * cos(k);\n"
        f"{every} a[k] = 0.5 * w[k], b[k] = x[(k + 1) % 8] * 0.4, t[k] = 0.3 * x[(k + 2) % 8];\n"
        f"{head}\n$step\n{tail}\n$closing\nfree(w);\n{frees}\n{end}",
        step=joined("statement", [statement(filled(dice, line)) for line in lines]),
        closing=joined("statement", [statement(line) for line in closing]),
    )
    return Case(seed, False, joined("fixed", [kernel]), scores)
