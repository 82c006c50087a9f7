PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint soak bench install

demo: $(INSTALLED)
	$(BIN)/vpdm demo

test: lint
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

soak: $(INSTALLED)
	$(BIN)/pytest -m 'soak or cluster' -s

# The peers pin old libraries that they do not need for training, so they go apart, without them.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.pipeline $(SCENARIOS)
	$(BIN)/pip install --quiet --upgrade --no-deps --target build/peers -r benchmarks/peers.txt
	PYTHONPATH=build/peers $(BIN)/python -m benchmarks.peers

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[cluster,dev]'
	touch $@
