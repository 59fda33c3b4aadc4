PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-browser lint bench

demo: $(INSTALLED)
	$(BIN)/graphstore demo

test: $(INSTALLED)
	$(BIN)/pytest

test-browser: $(INSTALLED)
	$(BIN)/pytest -m browser

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict graphstore cli
	$(BIN)/lint-imports
	$(BIN)/deptry .

bench: $(INSTALLED)
	$(if $(DATA),,$(error Set DATA to the directory of datasets: make bench DATA=DIRECTORY. See docs/figures.md))
	rm -rf .bench/scale
	$(BIN)/python -m benchmarks "$(DATA)"

$(INSTALLED): pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
