PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Tests start many processes, each of which would otherwise compile claimbook again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast lint bench docs

demo: .venv/lab
	$(BIN)/claimbook demo

test: lint
	@command -v chromium || command -v google-chrome || $(BIN)/playwright install chromium
	$(BIN)/pytest

# Offline mode and an empty cache make any test that loads a pretrained model fail.
# The ignored paths contain only slow tests, and collecting them imports torch.
test-fast: .venv/dev
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	HF_HUB_OFFLINE=1 HF_HUB_CACHE="$$cache" $(BIN)/pytest -m "not slow" -n auto \
		--ignore tests/lab --ignore tests/example/test_cuda.py

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# luria and DVC get separate environments. The lab's peers run in its process, so they extend
# PYTHONPATH. lab_llama.py runs only if causalab is installed.
bench: .venv/dev .venv/peers
	$(BIN)/python benchmarks/beside_luria.py .venv/luria/bin/luria
	$(BIN)/python benchmarks/beside_dvc.py .venv/dvc/bin/dvc
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/preloading.py
	$(BIN)/python benchmarks/watching.py
	PYTHONPATH=.venv/lab-peers $(BIN)/python benchmarks/lab_heads.py
	PYTHONPATH=.venv/lab-peers $(BIN)/python benchmarks/lab_das.py
	$(BIN)/python benchmarks/lab_llama.py
	$(BIN)/python benchmarks/lab_hooks.py

docs: .venv/lab
	$(BIN)/typer claimbook.cli utils docs --name claimbook --title "Command reference" --output docs/cli.md
	$(BIN)/python docs/make_api.py
	$(BIN)/python docs/findings/make.py

.venv/peers: .venv/lab
	$(PYTHON) -m venv .venv/luria && .venv/luria/bin/pip install --quiet luria==1.2.0
	$(PYTHON) -m venv .venv/dvc && .venv/dvc/bin/pip install --quiet dvc==3.68.0
	$(PIP) --target .venv/lab-peers --no-deps pyvene==0.1.8 nnsight==0.8.1 websocket-client
	@touch $@

# Linux's default torch installs several GB of CUDA libraries, which only a GPU can use.
.venv/made:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 15) else "claimbook needs Python 3.15 or newer: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "No GPU found: installing the CPU build of torch"; \
		$(PIP) torch --retries 1 --index-url https://download.pytorch.org/whl/cpu 2>/dev/null \
		|| echo "The CPU build of torch is unavailable: using the default build"; \
	fi
	@touch $@

.venv/lab: .venv/made pyproject.toml
	$(PIP) --editable '.[lab]'
	@touch $@

.venv/dev: .venv/made pyproject.toml
	$(PIP) --editable '.[lab,semantic,cluster,mcp,notebook,dev]'
	@touch $@ .venv/lab
