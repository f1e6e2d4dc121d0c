PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint bench bench-peers bench-everyday bench-analyses bench-files bench-large bench-cluster bench-sweep bench-gpu

demo: .venv/core.installed
	$(BIN)/pcakit examples/iris.csv --scale --report demo-report.html

test: .venv/test.installed
	$(BIN)/python -m pytest -n 2

lint: .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/core.installed
	$(BIN)/python benchmarks/speed.py

bench-peers: .venv/bench.installed
	$(BIN)/python benchmarks/speed.py --peers --chart docs/speed.png

bench-everyday bench-analyses bench-files bench-cluster bench-sweep: bench-%: .venv/bench.installed
	$(BIN)/python benchmarks/$*.py

bench-large: .venv/bench.installed
	$(BIN)/python benchmarks/files.py --large

bench-gpu: .venv/core.installed
	$(BIN)/python -m pip install --quiet torch
	$(BIN)/python benchmarks/gpu.py

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
