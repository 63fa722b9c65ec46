# Each target makes its own virtual environment. `make PYTHON=/path/to/python ...` chooses the interpreter.
PYTHON ?= $(shell for python in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)

EXTRAS_dev = [test,lint]
EXTRAS_bench = [peers]

.PHONY: demo test lint docs figures bench clean

demo: .venv-demo/ready
	.venv-demo/bin/python -m mmlseq demo $(ARGS)

test: .venv-dev/ready
	OPENBLAS_NUM_THREADS=1 .venv-dev/bin/python -m pytest -n 2 $(ARGS)

lint: .venv-dev/ready
	.venv-dev/bin/python -m ruff check .
	.venv-dev/bin/python -m ruff format --check mmlseq experiments tests
	.venv-dev/bin/python -m mypy
	.venv-dev/bin/lint-imports --no-cache

docs: .venv-dev/ready
	.venv-dev/bin/python -m mkdocs build

figures: .venv-dev/ready
	.venv-dev/bin/python -m experiments $(ARGS)
	$(if $(ARGS),,.venv-dev/bin/python -m experiments.manual)

bench: .venv-bench/ready
	.venv-bench/bin/python -m experiments.bench $(ARGS)

clean:
	rm -rf .venv-demo .venv-dev .venv-bench mmlseq-demo site

# The mark is made last, so an environment that was left half made is made afresh.
.venv-%/ready: pyproject.toml
	$(if $(PYTHON),,$(error mmlseq needs Python 3.11 or later))
	rm -rf $(@D)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
