# Each target sets up all that it needs, in .venv.

ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

.PHONY: demo test lint benchmark

demo: .venv/has-core
	"$(BIN)/regard" translate -m google-t5/t5-small --to de "The house is small. My sister reads a book every evening."

test: .venv/has-test
	"$(BIN)/python" -m pytest -q --numprocesses 2 --dist loadfile

lint: .venv/has-lint
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

benchmark: .venv/has-benchmark
	"$(BIN)/python" benchmarks/translate.py $(OPTIONS)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable ".$(if $(filter-out core,$*),[$*])"
	echo installed > $@
