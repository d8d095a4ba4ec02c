# Every target sets up what it needs. CONDA= (empty) forces a plain venv, which lacks only detectron2.
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON ?= python3
ENV := $(CURDIR)/.env
BIN := .env/bin

.PHONY: env reports test lab

env: .env/.ready

.env/.base: environment.yml
	rm -rf .env
ifeq ($(CONDA),)
	$(PYTHON) -m venv .env
else
	"$(CONDA)" env create --yes --quiet --prefix "$(ENV)" --file environment.yml
endif
	touch $@

.env/.ready: .env/.base pyproject.toml
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

reports: env
	$(BIN)/jumpkp run $(ARGS)

test: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m pytest

lab: env
	PATH="$(ENV)/bin:$$PATH" jupyter lab notebooks
