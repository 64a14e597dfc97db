# `make demo` and `make test` set themselves up. Another environment: make test VENV=/path/to/venv
PYTHON ?= python3
VENV ?= .venv
# The release that the project is tested with. The package itself accepts 2.10 and newer.
TORCH ?= torch==2.13.0
BIN = $(VENV)/bin
INSTALLED = $(VENV)/.tsgen-installed
DEMO = runs/demo

.PHONY: demo test lint install

demo: $(INSTALLED)
	rm -rf $(DEMO)
	$(BIN)/tsgen fit --config configs/weather.yaml --trainer.max_time 00:00:00:40 --run $(DEMO)
	$(BIN)/tsgen test --ckpt_path $(DEMO)/model.ckpt
	$(BIN)/tsgen generate --ckpt_path $(DEMO)/model.ckpt --conditions docs/demo/sites.csv \
		--start 2030-01-01 --end 2030-12-31 --samples 3 --output $(DEMO)/weather.csv
	$(BIN)/python docs/demo/plot.py $(DEMO)/weather.csv $(DEMO)/weather.png

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install '$(TORCH)'
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
