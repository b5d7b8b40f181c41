# Each target makes its own virtual environment, so Python and make are all that a machine needs.
PYTHON ?= python3

.PHONY: demo test wheel test-wheel lint docs benchmarks peers tables

demo: .venv-demo/ready
	.venv-demo/bin/outvote demo

test: .venv/ready
	.venv/bin/python -m pytest -n auto --dist loadfile $(TESTS)

wheel:
	rm -rf dist
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist .

# This tests what `make wheel` has built, on any PYTHON.
test-wheel:
	$(PYTHON) -m venv --clear .venv-wheel
	.venv-wheel/bin/python -m pip install --quiet "$$(echo dist/*.whl)[test]"
	! .venv-wheel/bin/python -m pip show --quiet numba
	.venv-wheel/bin/python -m pytest -n auto --dist loadfile $(TESTS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/ready
	.venv/bin/mkdocs build --strict

benchmarks: peers
	$(MAKE) tables

# One peer needs the larger build of OpenCV, which replaces the plain one. Some others lack a wheel for some Pythons.
peers: wheel
	$(PYTHON) -m venv --clear .venv-benchmarks
	.venv-benchmarks/bin/python -m pip install --quiet "$$(echo dist/*.whl)[peers]" pytest
	.venv-benchmarks/bin/python -m pip uninstall --quiet --yes opencv-python-headless
	.venv-benchmarks/bin/python -m pip install --quiet opencv-contrib-python-headless
	for peer in cgal kiss-matcher pydegensac pysuperansac; do \
		.venv-benchmarks/bin/python -m pip install --quiet --only-binary :all: $$peer || true; done

RESULTS = benchmark-results
SCRIPTS = $(if $(DATA),accuracy) everyday trust startup surface tradeoff run $(if $(DATA),scenes)
table-accuracy table-scenes: ARGUMENTS = "$(DATA)"
table-tradeoff: ARGUMENTS = $(RESULTS)/tradeoff.png
table-run: ARGUMENTS = $(SUITES) --keep $(RESULTS)/run.json $(if $(DATA),--data "$(DATA)")
table-run: PART = $(if $(SUITES),-$(firstword $(SUITES)))

# The scripts run one at a time, so that none disturbs another's times. One that fails does not stop the rest.
tables:
	$(MAKE) --jobs=1 --keep-going $(SCRIPTS:%=table-%)

table-%:
	mkdir -p $(RESULTS)
	bash -o pipefail -c 'time .venv-benchmarks/bin/python -u benchmarks/$*.py $(ARGUMENTS) | tee $(RESULTS)/$*$(PART).md'

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet -e ".[compiler]"
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -e ".[compiler,test,lint,docs]"
	touch $@
