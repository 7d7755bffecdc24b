"""Cases around one outer loop, in the shapes that the optimisations look for. Each shape comes with
twists that make an optimisation just illegal."""

from __future__ import annotations

import random
from dataclasses import dataclass

from fuzz.functions import ATTRIBUTES, Case
from fuzz.syntax import Node, joined, node, statement

FORMULAS = (
    "sin({a} * {b})", "0.5 * {a} * cos({b})", "tanh({a} + 0.3 * {b})", "0.4 * {a} - 0.3 * {b}",
    "{a} / (2 + {b} * {b})", "exp(-{a} * {a}) * 0.7 + 0.2 * {b}", "sqrt(1 + {a} * {a}) * sin({b})",
)  # fmt: skip
OBSERVATIONS = (
    "if (memcmp({a} + 1, {b} + 1, 16)) total += 0.1 * sin(s * u);",
    "total += 0.1 * lib_count_above({a}, m) * sin(u) / m;",
    "total += 0.1 * sin(x[lib_largest({a}, m) % 8]);",
    "{{\nfwrite({a}, 8, m, lib_sink());\ntotal += 0.1 * lib_sunk_above() * sin(s) / m;\n}}",
    "{{\nint e;\nfrexp(2.1371 + sin({a}[2]), &e);\ntotal += 0.1 * e * sin(u);\n}}",
    "total += 0.01 * lib_ticket() * sin(u);",
    "total += 0.01 * (rand() % 8) * lib_cube(sin({a}[1]));",
    "total += 0.1 * lib_softplus(sin({a}[1]));",
)


@dataclass
class Writer:
    seed: int
    dice: random.Random
    inputs: list[str]  # arrays of `m` elements that the loop should only read
    state: list[str]
    scratch: list[str]
    definitions: list[Node]
    swaps: bool
    calls_library: bool

    def twist(self, chance: float = 0.15) -> bool:
        return self.dice.random() < chance

    def source(self) -> str:
        return self.dice.choice(self.inputs + self.state + self.scratch)

    def factor(self) -> str:
        return self.dice.choice(("s", "u", "c[step % 8]", "x[step % 8]", "0.8"))

    def formula(self, a: str, b: str) -> str:
        return self.dice.choice(FORMULAS).format(a=f"({a})", b=f"({b})")

    def span(self, margin: int = 0) -> str:
        """The range of `i`. A twist makes it differ from step to step."""
        low, high = str(margin), f"m - {margin}"
        if self.twist():
            low, high = self.dice.choice(((f"{low} + step % 3", high), (low, f"{high} - step % 2")))
        if self.twist(0.2):
            return f"for (int i = {high} - 1; i >= {low}; i--)"
        return f"for (int i = {low}; i < {high}; i += {1 + self.twist(0.1)})"

    def condition(self) -> str:
        tests = ("step % 2", "n > 2", "i % 3", f"{self.source()}[i] > 0.2", "(i + step) % 3")
        return f"if ({self.dice.choice(tests)}) " * self.twist()

    # Ways to write an array

    def mapping(self, target: str, source: str) -> Node:
        other = f"{self.source()}[i]" if self.twist(0.3) else self.factor()
        place = "(i + step) % m" if self.twist(0.08) else "i"
        value = self.formula(f"{source}[i]", other)
        return statement(f"{self.span()} {self.condition()}{target}[{place}] = {value};")

    def stencil(self, target: str, source: str) -> Node:
        far = "(i * 3) % m" if self.twist() else "i + 1"
        near = f"{source}[i - 1] * {source}[i] + {self.factor()} * {source}[{far}]"
        value = f"0.3 * ({near})" if target in self.scratch else f"0.9 * sin({near})"
        also = f" total += 0.1 * {self.source()}[i - 1];" * self.twist()
        return statement(f"{self.span(1)} {{ {target}[i] = {value};{also} }}")

    def block(self, target: str, source: str) -> Node:
        count = "m - 1 - step % 2" if self.twist() else "m - 1"
        if self.twist(0.3):
            return statement(f"memset({target}, 0, ({count}) * sizeof(double));")
        return statement(f"memmove({target}, {source} + {self.twist():d}, ({count}) * 8);")

    def call(self, target: str, source: str) -> Node:
        name = f"pass{len(self.definitions)}_{self.seed}"
        body = f"{self.span()} out[i] = {self.formula('in[i]', 'k')};"
        header = f"void {name}(double *out, const double *in, double k, int m, int step)"
        text = f"{ATTRIBUTES[0]} {header} {{\n{body}\n}}\n"
        self.definitions.append(node("fixed", text, name))
        return statement(f"{name}({target}, {source}, {self.factor()}, m, step);")

    def through_heap(self, target: str, source: str) -> Node:
        start, end = self.dice.choice(
            (
                ("double *h = malloc(m * sizeof *h);", "free(h);"),
                ("double h[m];", ""),
                ("double *h = calloc(m, sizeof *h);", "s += 0.1 * *kept; free(kept); kept = h;"),
            )
        )
        fill = f"for (int i = 0; i < m; i++) h[i] = {self.formula(f'{source}[i]', self.factor())};"
        drain = f"{self.span()} {target}[i] = {self.formula('h[i]', 'h[m - 1 - i]')};"
        return statement(f"{{\n{start}\n{fill}\n{drain}\n{end}\n}}")

    def write(self, target: str, source: str) -> Node:
        ways = (self.mapping, self.stencil, self.block, self.call, self.through_heap)
        return self.dice.choices(ways, (5, 4, 1, 1.5, 1))[0](target, source)

    # Ways to read one

    def read(self, source: str) -> Node:
        term, other = self.formula(f"{source}[i]", self.factor()), self.source()
        end = self.dice.choice(("m", "m", "m", "i", "m - i % 2"))
        inner = f"for (int j = 0; j < {end}; j++) row += {self.formula(f'{source}[j]', 'u')} * k;"
        spoil = f" {source}[i] *= 0.9;" * (source not in self.inputs and self.twist(0.3))
        return statement(
            self.dice.choice(
                (
                    f"{self.span()} {self.condition()}total += {term} / m;",
                    f"{self.span()} {self.condition()}total += {term} * {other}[i] / m;",
                    f"for (int i = 0; i < m && i < 9; i++) {{\ndouble row = 0, k = {other}[i];\n"
                    f"{inner}\ntotal += sin(row / m);{spoil}\n}}",
                    f"{{\ndouble y = 0;\n{self.span()} y = 0.5 * y * sin(u) + {source}[i];\n"
                    "total += y * y;\n}",
                )
            )
        )

    def observation(self) -> str:
        """A library call that looks at what the loop has done, and steers what follows."""
        seen, other = self.source(), self.source()
        return self.dice.choice(OBSERVATIONS).format(a=seen, b=other)

    def extra(self, outputs: bool) -> Node:
        choices = [
            "s = sin(s + 0.1 * total);",
            "u *= 0.9 + 0.05 * sin(x[step % 8]);",
            f"if (step > 1 && {self.source()}[1] > 0.3) break;",
            "if (step % 3 == 1) continue;",
            f"total += 0.01 * (ticks_{self.seed}++ % 5) * sin(u);",
        ]
        if outputs:
            choices += [f"y[step % 8] += sin({self.source()}[2] * s);", "y[1] = sin(y[1] * u);"]
        if self.calls_library:
            choices += [self.observation() for _ in range(5)]
        if self.swaps:
            choices += ["{\ndouble *held = a;\na = b;\nb = held;\n}"] * 4
        return statement(self.dice.choice(choices))

    def step(self, outputs: bool) -> Node:
        dice, body = self.dice, []
        for name in self.scratch:
            body.append(self.write(name, dice.choice(self.inputs + self.state)))
        body += [self.read(name) for name in self.scratch if self.twist(0.7 - 0.3 * outputs)]
        body += [self.write(name, self.source()) for name in self.state]
        body += [self.read(self.source())] * (not self.state or self.twist(0.3))
        for _ in range(dice.choice((0, 0, 0, 1, 1, 2)) + self.swaps):
            body.insert(dice.randint(0, len(body)), self.extra(outputs))
        if self.twist(0.2):
            dice.shuffle(body)
        return joined("statement", body)


def _storage(writer: Writer, name: str, is_short: bool, outputs: bool) -> tuple[str, str]:
    """How the array is declared, and how it is freed."""
    places = [(f"double *{name} = malloc(m * sizeof(double));", f"free({name});")] * 4
    places.append((f"double {name}_room[m], *{name} = {name}_room;", ""))
    if is_short:
        room = f"{name}_room_{writer.seed}"
        reset = f"memset({room}, 0, sizeof {room});\n"
        writer.definitions.append(node("fixed", f"static double {room}[8];\n", room, reset))
        places += [(f"double {name}_room[8], *{name} = {name}_room;", "")]
        places += [(f"double *{name} = {room};", "")]
    if is_short and outputs and name in ("a", "t"):
        places += [(f"double *{name} = {'y' if name == 'a' else 'x'};", "")] * 3
    return places[0] if writer.swaps and name in "ab" else writer.dice.choice(places)


def generate(seed: int, calls_library: bool = False) -> Case:
    dice = random.Random(f"loop {seed}")
    scores, is_short = dice.random() < 0.3, dice.random() < 0.6
    state = ["a", "b"][: dice.choice((0, 0, 0, 1) if scores else (0, 1, 1, 2))]
    inputs = ["w", *["x"] * is_short]
    ticks = f"ticks_{seed}"
    definitions = [node("fixed", f"static int {ticks};\n", ticks, f"{ticks} = 0;\n")]
    scratch = ["t"] * (dice.random() < 0.7)
    swaps = len(state) == 2 and dice.random() < 0.5
    writer = Writer(seed, dice, inputs, state, scratch, definitions, swaps, calls_library)

    opening = [f"int m = {'8 - n % 3' if is_short else '40 * n + 5'};"]
    opening.append("double s = x[0], u = x[1], total = 0, *kept = calloc(1, 8);")
    closing, frees = [], ["free(kept);"]
    for index, name in enumerate(["w", *state, *scratch]):
        declaration, free = _storage(writer, name, is_short, not scores)
        opening += [declaration, f"for (int i = 0; i < m; i++) {name}[i] = x[(i + {index}) % 8];"]
        frees.append(free)
        if name in state or writer.twist():
            closing.append(f"for (int i = 0; i < m; i++) total += sin({name}[i] + i) / m;")
        if writer.twist(0.2):
            closing.append(f"{name}[{dice.randrange(4)}] = total * u;")
    closing += ["total = sin(total);"] * writer.twist(0.3) + ["total += s * u;"] * writer.twist(0.5)
    if calls_library and writer.twist(0.6):
        closing.insert(0, writer.observation())
    failing = ""
    if calls_library and writer.twist(0.25):
        opening.append("errno = 0;")
        failing = "total += 0.1 * sin(fmax(log(w[step % 5] + 0.1371), -2.0713));\n"
        closing.insert(0, "if (math_errhandling & MATH_ERRNO && errno == EDOM) total += sin(s);")
    header = dice.choice(
        (
            *["for (int step = 0; step < 2 * n + 1; step++)"] * 3,
            "for (int step = 2 * n; step > 0; step -= 2)",
            "for (int step = 0; step * step < 20 * n; step++)",
        )
    )
    parameters = "double *x, const double *c, int n"
    if scores:
        start, end = f"double score_{seed}({parameters})", "return total;\n}\n"
        end += f"void kernel_{seed}(double *x, double *y, const double *c, int n) {{\n"
        end += f"y[0] += score_{seed}(x, c, n);\n}}\n"
    else:
        start = f"void kernel_{seed}(double *x, double *y, const double *c, int n)"
        end = "y[0] += total;\n}\n"
    kernel = node(
        "fixed",
        f"{dice.choice(ATTRIBUTES)} {start} {{\n$opening\n"
        f"{header} {{\n{failing}$step}}\n$closing$frees\n{end}",
        opening="\n".join(opening),
        step=writer.step(outputs=not scores),
        closing=joined("statement", [statement(line) for line in closing]),
        frees="\n".join(frees),
    )
    return Case(seed, False, joined("fixed", [*writer.definitions, kernel]), scores)
