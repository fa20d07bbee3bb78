PYTHON ?= python3
BIN := .venv/bin

.PHONY: install weights demo test lint docs benchmarks gpu

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# Fills the model cache, so that the demo, `fewview label` and the tests also run where there is no network.
weights: install
	$(BIN)/python -m fewview.modeling.backbones
	$(BIN)/python -m fewview.modeling.person_detector

demo: install
	$(BIN)/fewview demo demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m fewview.cli.reference > docs/recipes.md

# DATA holds the unpacked data sets that docs/results.md names. Stores and runs are left in WORK.
WORK ?= benchmarks/work

benchmarks: install
	PATH="$(CURDIR)/$(BIN):$$PATH" benchmarks/run "$(DATA)" "$(WORK)"

gpu: install
	$(BIN)/pytest -m gpu
	$(BIN)/fewview render "$(DATA)/modelnet10" "$(WORK)/ring224"
	$(BIN)/python benchmarks/training.py "$(WORK)/ring224"
	$(BIN)/python benchmarks/prediction.py "$(WORK)/ring224" --backend torch --images 12000
