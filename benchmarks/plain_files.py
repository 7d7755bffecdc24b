"""Time gradalog-cc against clang on a C library of small files that have no request, and the link
of a program whose request reaches one of them; print Markdown."""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from scaling import stage

from gradalog.extract.frontends.toolchain import toolchain

GRADALOG_CC = [str(Path(sys.executable).with_name("gradalog-cc"))]
SIGNATURE = "double f{}(int n, const double *x, double *v, double s)"
MAIN = """#include <stdio.h>
#include "library.h"
double __enzyme_autodiff(void *, ...);
static double x[4096], dx[4096], v[4096], dv[4096];
int main(int count, char **words) {{
    __enzyme_autodiff((void *)f0, count, x, dx, v, dv, 1.0);
    printf("%g\\n", {});
}}
"""


def seconds(command: list[str]) -> float:
    """Of the processor, with all its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_library(files: int, statements: int) -> list[str]:
    rng, names = random.Random(1), [f"f{number}.c" for number in range(files)]
    prototypes = "".join(f"{SIGNATURE.format(number)};\n" for number in range(files))
    Path("library.h").write_text(f"#include <math.h>\n#include <stdlib.h>\n{prototypes}")
    for number, name in enumerate(names):
        body = "\n".join(stage(rng) for _ in range(statements))
        text = f'#include "library.h"\n{SIGNATURE.format(number)} {{\n{body}\nreturn s;\n}}\n'
        Path(name).write_text(text)
    return names


def link_seconds(names: list[str], called: int) -> float:
    calls = " + ".join(f"f{number}(count, x, v, 1)" for number in range(called))
    Path("main.c").write_text(MAIN.format(calls))
    objects = [f"{name[:-2]}.o" for name in names[:called]]
    return seconds([*GRADALOG_CC, "-O2", "--no-cache", "main.c", *objects, "-o", "main"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=40)
    files = parser.parse_args().files
    print("| Statements in a file | Flags | clang (ms) | gradalog-cc (ms) | gradalog-cc / clang |")
    print("| --: | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for statements, flags in [(2, "-O2"), (10, "-O0 -g"), (10, "-O2")]:
            names, words = write_library(files, statements), [*flags.split(), "-MD", "-c"]
            seconds([*GRADALOG_CC, *words, names[0]])  # The first command prepares the quick path.
            clang = ours = 0.0
            for name in names:
                clang += seconds(toolchain().compiler([*words, name]))
                ours += seconds([*GRADALOG_CC, *words, name])
            each = (f"{1000 * total / files:.0f}" for total in (clang, ours))
            print(f"| {statements} | `{flags}` | {' | '.join(each)} | {ours / clang:.2f} |")
        link_seconds(names, 1)  # fills the caches
        alone, whole = link_seconds(names, 1), link_seconds(names, files)
        print(f"\nThe link takes {alone:.2f} s with one file, and {whole:.2f} s with all {files}.")


if __name__ == "__main__":
    main()
