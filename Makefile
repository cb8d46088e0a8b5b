# Each target sets up .venv first if it has to. PIP_ARGS goes to pip, for example to pick a build of PyTorch.
PYTHON ?= python3
PIP_ARGS ?=
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: run test smoke lint setup

# Both families of methods on data that scikit-learn ships. Ends with a report.
run: $(READY)
	$(BIN)/fewlabel run -m +experiment=quick dataset=digits out=runs/quick report=false
	$(BIN)/fewlabel run -m +experiment=quick_bags out=runs/quick

test smoke: export WANDB_MODE = offline
test smoke: export WANDB_ERROR_REPORTING = false

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

# Every method config, briefly, through the real command.
smoke: $(READY)
	rm -rf runs/smoke
	$(BIN)/fewlabel run -m +experiment=smoke out=runs/smoke

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/check_source.py

setup: $(READY)

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else "Python 3.11 to 3.13 is needed. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable '.[dev]' $(PIP_ARGS)
	$(BIN)/pip install --quiet --only-binary :all: gudhi pot || echo "gudhi has no wheel for this machine, so method.engine=gudhi is left out."
	touch $@
