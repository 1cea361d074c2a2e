PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
TORCH := torch==2.13.0

.PHONY: install demo test lint

install: .venv/installed

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip
	$(PIP) --editable .
	@touch $@

# On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, take the CPU build: through pip
# where it has been given one, or else through uv, which knows where PyTorch publishes them.
.venv/installed: .venv/plain
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "No GPU: installing the CPU build of torch"; \
		$(PIP) '$(TORCH)+cpu' 2>/dev/null || \
		{ $(PIP) uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu '$(TORCH)'; }; \
	fi
	$(PIP) --editable '.[local,anthropic,mcp,ocr,postgres,serve,dev]'
	@touch $@

demo: .venv/plain
	@$(BIN)/python examples/demo.py

# Two workers, whose models keep to one core each: threads that share a core stall each other.
test: install
	OMP_NUM_THREADS=1 LLAMA_ARG_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
