PYTHON ?= python3
RECIPE ?= kepn-small
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo train test test-slow lint benchmark gpu docs

demo: .venv/installed
	$(BIN)/fsre extract modeling_fsre/sample/support.yaml modeling_fsre/sample/news.txt \
		--ner dslim/bert-base-NER --output-format csv

train: .venv/installed
	$(BIN)/accelerate launch examples/train.py --recipe $(RECIPE) --output-dir runs/$(RECIPE)
	$(BIN)/fsre evaluate --model runs/$(RECIPE) --split val_wiki --update-card

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-benchmark
	$(BIN)/python benchmarks/speed.py

gpu: .venv/installed-dev .venv/installed-benchmark
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no GPU')"
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/speed.py --random-weights

docs: .venv/installed-dev
	$(BIN)/python docs/generate.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-%: setup.cfg constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@ .venv/installed
