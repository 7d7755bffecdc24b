PYTHON ?= python3

# Paths stay relative, so that the checkout's own path may hold spaces.
# -P keeps the source folders from being imported under their bare names.
VENV_PYTHON := .venv/bin/python -P
MODULES := clingo gradalog importlinter jinja2 lark llvmlite mypy numba numpy pytest ruff xdist ziglang
PACKAGES := base cli driver emit engine extract ir rules workbench

.PHONY: demo test thorough lint venv

demo: venv
	.venv/bin/gradalog grad examples/heat.c --function misfit --wrt conductivity,cooling --check \
	    --at conductivity=0.8,1.1,0.9,1.3 cooling=0.2 measured=0.6,0.4,0.2,0.1 cells=4 steps=200

# OpenBLAS's idle threads would spin in every process that the tests start.
thorough: TESTS = --thorough
test thorough: venv
	PATH="$$PWD/.venv/bin:$$PATH" OPENBLAS_NUM_THREADS=1 $(VENV_PYTHON) -m pytest -n auto --dist worksteal $(TESTS)

# mypy and import-linter cannot follow setuptools' mapping of folders, so they get a tree of links.
lint: venv
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m ruff format --check .
	@rm -rf build/lint && mkdir -p build/lint/gradalog
	@cd build/lint/gradalog && ln -s ../../../api/*.py ../../../api/kernels ../../../api/numba $(addprefix ../../../,$(PACKAGES)) .
	MYPYPATH=build/lint $(VENV_PYTHON) -m mypy build/lint/gradalog benchmarks/*.py
	cd build/lint && ../../.venv/bin/lint-imports --no-cache ../../pyproject.toml

# The stamp is written last, and names the checkout and the pyproject.toml and launchers that
# it is good for.
# Where Python lacks ensurepip, as Debian's may, the outer pip fills the environment.
venv:
	@set -e; \
	stamp="$$(pwd -P) $$(cat pyproject.toml bin/* | cksum)"; \
	found='import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))'; \
	if [ "$$(cat .venv/stamp 2>/dev/null)" = "$$stamp" ] && [ -x .venv/bin/gradalog ] \
	    && $(VENV_PYTHON) -c "$$found" $(MODULES) 2>/dev/null; then exit 0; fi; \
	echo "Installing gradalog and its dependencies into .venv"; \
	rm -f .venv/stamp; \
	if ! $(VENV_PYTHON) -c 'import sys; sys.exit(sys.prefix == sys.base_prefix)' 2>/dev/null; then \
	    $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
	        || { echo "gradalog needs Python 3.11 or newer; name one with PYTHON=" >&2; exit 1; }; \
	    $(PYTHON) -m venv --clear --without-pip .venv; \
	fi; \
	if $(VENV_PYTHON) -m pip --version >/dev/null 2>&1 \
	    || $(VENV_PYTHON) -m ensurepip --default-pip >/dev/null 2>&1; \
	then set -- $(VENV_PYTHON) -m pip; \
	else set -- $(PYTHON) -m pip --python .venv/bin/python; fi; \
	"$$@" install --quiet --disable-pip-version-check --editable '.[test,lint]'; \
	$(VENV_PYTHON) -m compileall -q api $(PACKAGES); \
	echo "$$stamp" > .venv/stamp
