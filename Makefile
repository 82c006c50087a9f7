PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
REFERENCE := build/reference/.installed
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --dist=loadgroup --no-loadscope-reorder

.PHONY: demo test test-slow lint compile soak bench install

demo: $(INSTALLED)
	$(BIN)/vpdm demo

test: lint compile
	$(PYTEST) --numprocesses=2

# These tests often wait for a server, so two cores keep three workers busy.
test-slow: compile $(REFERENCE)
	$(PYTEST) --numprocesses=3 -m 'slow and not soak'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Where PYTHONDONTWRITEBYTECODE is set, each of the tests' many processes would compile the source again.
compile: $(INSTALLED)
	$(BIN)/python -m compileall -q vpdm_pipeline assets

soak: $(INSTALLED)
	$(BIN)/pytest -m soak -s

# The peers pin old libraries that they do not need for training, so they go apart, without them.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.pipeline $(SCENARIOS) $(if $(DATA),--data $(DATA))
	$(BIN)/python -m benchmarks.drift simulated large $(if $(DATA),$(DATA)/slam_es_en $(DATA)/colt)
	$(BIN)/python -m benchmarks.monitoring faults drift $(if $(DATA),real arms classes --data $(DATA))
	$(BIN)/python -m benchmarks.serving
	$(BIN)/python -m benchmarks.schedule
	$(BIN)/pip install --quiet --upgrade --no-deps --target build/peers -r benchmarks/peers.txt
	PYTHONPATH=build/peers $(BIN)/python -m benchmarks.peers
	$(if $(DATA),PYTHONPATH=build/peers $(BIN)/python -m benchmarks.memory $(DATA))

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[cluster,postgres,s3,dev]'
	touch $@

# transformers, the encoder's reference, needs an older tokenizers than vpdm does, so the two go apart.
$(REFERENCE): tests/reference.txt | $(INSTALLED)
	$(BIN)/pip install --quiet --upgrade --no-deps --target build/reference -r tests/reference.txt
	touch $@
