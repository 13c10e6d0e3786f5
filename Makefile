# `make run` and `make test` each set up what they need in .venv.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COMMA := ,

# CuPy comes in one build for each major version of CUDA. The NVIDIA driver names the latest that it
# can run, but 13 cannot compile for a GPU of compute capability under 7.5, such as a V100.
DRIVER := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\(1[2-9]\)\..*/\1/p' | head -n 1)
OLD_GPUS = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader | awk '/^[0-9]/ && $$1 < 7.5')
CUDA := $(if $(DRIVER),$(COMMA)cuda$(if $(filter 12,$(DRIVER))$(OLD_GPUS),12,13))

.PHONY: run test bench lint

run: $(VENV)/.has-demo
	$(BIN)/python examples/pool_photo.py

test: $(VENV)/.has-test
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal $(ARGS)

bench: $(VENV)/.has-demo $(VENV)/.has-peers
	$(BIN)/python -m benchmarks $(ARGS)

# mypy reads the unpacked wheel, where registry/ and kernels/ lie inside phi/ as users get them.
lint: $(VENV)/.has-lint $(VENV)/.has-demo $(VENV)/.has-peers $(VENV)/.has-volumes
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/python -m build --quiet --outdir build/dist
	$(BIN)/python -m zipfile --extract build/dist/*.whl build/unpacked
	cp -r benchmarks docs/*.py examples/*.py examples/xpu/phi_xpu build/unpacked
	cd build/unpacked && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml .

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One extra, or several with dashes between, which pip then installs at once.
$(VENV)/.has-%: setup.cfg | $(BIN)/python
	PYTHONWARNINGS=ignore $(BIN)/python -m pip install --quiet --editable \
		'.[$(subst -,$(COMMA),$*),opencl$(CUDA)]'
	touch $@ $(addprefix $(VENV)/.has-,$(subst -, ,$*))
