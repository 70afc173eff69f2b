PYTHON ?= python3
BIN := .venv/bin
# pip compiles nothing here, to save half a minute, so Python must keep what it compiles itself.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve test check requirements

demo: .venv/base
	$(BIN)/sublod demo

serve: .venv/base
	$(BIN)/sublod serve

test: .venv/test
	$(BIN)/sublod compile
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

check: .venv/check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/base: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sublod needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint requirements.txt --editable .
	touch $@

.venv/test .venv/check: .venv/base
	$(BIN)/pip install --quiet --no-compile --constraint requirements.txt --editable '.[$(@F)]'
	touch $@

# Pins the newest versions that pyproject.toml allows.
requirements:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet '.[test,check]'
	echo '# The tested versions, used as constraints. `make requirements` writes this file.' > requirements.txt
	build/pins/bin/pip list --format=freeze --exclude sublod --exclude pip --exclude setuptools >> requirements.txt
