"""Cases with OpenMP's loops. They are free of races, and mean the same without OpenMP."""

from __future__ import annotations

import random
import re

from fuzz.functions import ATTRIBUTES, Case
from fuzz.kernels import PLACES, SIZE, filled
from fuzz.syntax import Node, joined, node, statement

J = "for (int j = 0; j < m; j++)"
HEADS = (
    "for (int k = 1; k < count; k++)",
    "for (long k = count - 1; k > 0; k--)",
    "for (unsigned k = 1; k <= count; k += 2)",
)
SCHEDULES = ("", "static", "static, 1", "static, 3", "monotonic: dynamic, 2", "guided", "auto")
ATOMIC, CRITICAL = "\n#pragma omp atomic\n", "\n#pragma omp critical\n"

# A clause and a statement. The loop writes P[k], and only reads the arrays Q and R.
UPDATES = (
    ("", "P[k] = F(Q[k - 1] + Q[k + 1], R[k]);"),
    ("", "P[k] = 0.8 * P[k] + 0.1 * Q[k + 2] * Q[k - 1];"),
    ("", "P[k] = F(P[k], s);"),
    ("", "P[k] += 0.1 * F(Q[(k * 7) % count], R[(k + n) % 5]);"),
    ("", "P[k] = F(Q[k], x[k % 8]) * Q[0];"),
    ("", "if (k % 3 == 1) P[k] = F(Q[k / 2], P[k]);"),
    ("", f"{{ double z = 0; {J} z += F(Q[j], R[k + j]); P[k] = sin(z); }}"),
    ("", "{ double z = 0; for (int j = 0; j < k; j++) z += Q[j] * R[k - j]; P[k] = sin(z); }"),
    ("", f"{{ double l[8]; {J} l[j] = F(Q[k + j], s); P[k] = l[k % m] * l[0]; }}"),
    ("", f"{{ double *h = calloc(m, 8); {J} h[j] += F(Q[k], x[j]); P[k] = h[k % m]; free(h); }}"),
    ("", "memcpy(P + k, Q + k % 4, 8);"),
    ("", "P[k] = blend(Q + k, R, m);"),
    ("reduction(+ : total)", "total += 0.1 * F(P[k], Q[k + 1]) / count;"),
    ("reduction(* : product)", "product *= 1 + sin(Q[k] * u) / count;"),
    ("reduction(max : top)", "top = fmax(top, sin(Q[k]) * 0.01 + 0.02 * k);"),
    ("reduction(+ : bins[ : 4])", "bins[k % 4] += 0.1 * F(Q[k], R[k]);"),
    ("private(v)", "v = F(Q[k], u); P[k] = v * cos(v);"),
    ("firstprivate(u)", "P[k] = F(u, R[k]);"),
    ("lastprivate(last)", "last = F(Q[k], P[k]);"),
    ("", f"{ATOMIC}scattered[(k * 3) % 4] += 0.1 * sin(Q[k] * R[k]);"),
    ("", f"{CRITICAL}guarded += 0.1 * F(Q[k], s) / count;"),
)
BETWEEN = (
    "\n#pragma omp single\ns = 0.5 * s + 0.3 * sin(a[2] * b[1]);",
    "\n#pragma omp master\nu = F(u, t[1]);\n#pragma omp barrier",
    "\n#pragma omp sections\n{\n#pragma omp section\na[0] = F(t[1], s);\n"
    "#pragma omp section\nb[0] = F(t[1], u);\n}",
    "\n#pragma omp single\n{ double *held = a; a = b; b = held; }",
)
BLEND = """static double blend(const double *near, const double *all, int m) {
double z = 0;
for (int j = 0; j < m; j++) z = 0.5 * z + near[j % 2] * all[j];
return sin(z);
}
"""


def _loop(dice: random.Random, seed: int, directive: str) -> Node:
    names = dict(zip("PQR", dice.sample("abt", 3), strict=True), blend=f"blend_{seed}")
    names["R"] = dice.choice((names["R"], names["Q"], "w"))
    clauses, lines = zip(*dice.sample(UPDATES, dice.randint(1, 3)), strict=True)
    schedule = f"schedule({chosen})" if (chosen := dice.choice(SCHEDULES)) else ""
    texts = (
        filled(dice, re.sub(r"\b([PQR]|blend)\b", lambda m: names[m[0]], line)) for line in lines
    )
    return statement(
        f"#pragma omp {directive} {schedule} {' '.join(clauses)}\n{dice.choice(HEADS)} {{\n$body}}",
        body=joined("statement", [statement(text) for text in texts]),
    )


def _team(dice: random.Random) -> str:
    return f"num_threads({dice.choice((2, 2, 3, 5))})" + " if (n != 2)" * (dice.random() < 0.15)


def _steps(body: list[Node]) -> Node:
    return statement("for (int i = 0; i < n % 3 + 1; i++) {\n$body}", body=joined("fixed", body))


def generate(seed: int) -> Case:
    dice = random.Random(f"regions {seed}")
    if shares_region := dice.random() < 0.5:
        parts = [_loop(dice, seed, "for") for _ in range(dice.randint(3, 5))]
        for line in dice.sample(BETWEEN, dice.randint(0, 2)):
            parts.insert(dice.randint(0, len(parts)), statement(filled(dice, line)))
    else:
        parts = [
            _loop(dice, seed, f"parallel for {_team(dice)}") for _ in range(dice.randint(3, 5))
        ]
    work, steps = joined("statement", parts), dice.choice(("none", "inside", "around"))
    work = _steps([work]) if steps == "inside" else work
    if shares_region:
        work = node("fixed", f"#pragma omp parallel {_team(dice)}\n{{\n$work}}\n", work=work)
    work = _steps([work]) if steps == "around" else work
    declarations, frees = dice.choice(PLACES[:4]).split("|")
    every = f"for (int k = 0; k < {SIZE}; k++)"
    kernel = node(
        "fixed",
        f"{ATTRIBUTES[2]} void kernel_{seed}(double *x, double *y, const double *c, int n) {{\n"
        f"int m = 7 - n % 3, count = {dice.choice((2, 9, 17, 70))} + 4 * (n % 3);\n"
        "double s = x[0], u = x[1], total = 0, product = 1, top = -1, last = 0, guarded = 0, v;\n"
        f"double bins[4] = {{0}}, scattered[4] = {{0}}, *w = malloc(8 * {SIZE});\n"
        f"{declarations}\n{every} w[k] = x[k % 8] * cos(k);\n"
        f"{every} a[k] = 0.5 * w[k], b[k] = x[(k + 1) % 8] * 0.4, t[k] = 0.3 * x[(k + 2) % 8];\n"
        f"$work\n{every} y[k % 4] += sin(a[k] + k) * (b[k] + t[k]) / count;\n"
        "for (int k = 0; k < 4; k++) y[4] += sin(bins[k] + k) + cos(scattered[k] + k);\n"
        "y[5] += total * product, y[6] += top * last, y[7] += guarded + s * u;\n"
        f"free(w);\n{frees}\n}}\n",
        work=work,
    )
    blend = node("fixed", BLEND.replace("blend", f"blend_{seed}"), f"blend_{seed}")
    return Case(seed, False, joined("fixed", [blend, kernel]))


def count_loops(case: Case) -> int:
    return len(re.findall(r"#pragma omp (?:parallel )?for", case.source()))
