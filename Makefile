PYTHON ?= python3
BIN := .venv/bin
# uv installs TensorFlow in a tenth of pip's time.
INSTALL := $(BIN)/python -m uv pip install --quiet --python $(BIN)/python --constraint requirements.txt

# uv compiles nothing, so without a cache each process would compile TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check-arm check-apps

demo: .venv/train.stamp
	$(BIN)/python -m ssd_tf demo

test: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

# Both take PHOTOS=a folder of real photos. See docs/development.md.
check-arm: .venv/dev.stamp
	$(BIN)/python edge/check_arm.py "$(PHOTOS)"

check-apps: .venv/dev.stamp
	$(BIN)/python -m tests.apps.check "$(PHOTOS)"

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/train.stamp: .venv/pyvenv.cfg pyproject.toml requirements.txt
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) --editable ".[train]"
	touch $@

.venv/dev.stamp: .venv/train.stamp requirements-dev.txt
	$(INSTALL) --constraint requirements-dev.txt --editable ".[train,dev]"
	touch $@
