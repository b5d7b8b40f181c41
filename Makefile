# Each target makes its own virtual environment, so Python and make are all that a machine needs.
PYTHON ?= python3

.PHONY: demo test lint docs benchmarks

demo: .venv-demo/ready
	.venv-demo/bin/outvote demo

test: .venv/ready
	.venv/bin/python -m pytest -n auto --dist loadfile $(TESTS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/ready
	.venv/bin/mkdocs build --strict

benchmarks: .venv/ready
	.venv/bin/python -m pip install --quiet -e ".[peers]"
	.venv/bin/python benchmarks/run.py $(if $(DATA),--data $(DATA))
	.venv/bin/python benchmarks/startup.py
	.venv/bin/python benchmarks/trust.py

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet -e .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -e ".[test,lint,docs]"
	touch $@
