# Each target makes its own virtual environment, so Python and make are all that a machine needs.
PYTHON ?= python3

.PHONY: demo test wheel test-wheel lint docs benchmarks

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

# One peer needs the larger build of OpenCV, which replaces the plain one. Some others lack a wheel for some Pythons.
benchmarks: wheel
	$(PYTHON) -m venv --clear .venv-benchmarks
	.venv-benchmarks/bin/python -m pip install --quiet "$$(echo dist/*.whl)[peers]" pytest
	.venv-benchmarks/bin/python -m pip uninstall --quiet --yes opencv-python-headless
	.venv-benchmarks/bin/python -m pip install --quiet opencv-contrib-python-headless
	for peer in cgal kiss-matcher pydegensac pysuperansac; do \
		.venv-benchmarks/bin/python -m pip install --quiet --only-binary :all: $$peer || true; done
ifdef DATA
	.venv-benchmarks/bin/python benchmarks/accuracy.py "$(DATA)"
	.venv-benchmarks/bin/python benchmarks/scenes.py "$(DATA)"
endif
	.venv-benchmarks/bin/python benchmarks/everyday.py
	.venv-benchmarks/bin/python benchmarks/run.py $(if $(DATA),--data "$(DATA)")
	.venv-benchmarks/bin/python benchmarks/startup.py
	.venv-benchmarks/bin/python benchmarks/trust.py

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet -e ".[compiler]"
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -e ".[compiler,test,lint,docs]"
	touch $@
