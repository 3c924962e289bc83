# Every target sets up what it needs: .venv for Python, and .tools for programs that are not on PATH.
RUN := scripts/with-tools
WORKERS ?= 2

.PHONY: demo test lint formal bench simulators

demo: simulators
	$(RUN) python examples/vadd.py
	$(RUN) python examples/zero_copy.py

test: simulators .venv/.test
	scripts/set-up test-tools
	$(RUN) pytest -n $(WORKERS) --dist loadgroup $(PYTEST_ARGS)

lint: .venv/.lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) pyright

formal: .venv/.formal
	$(RUN) python -m formal

bench: simulators .venv/.bench
	$(RUN) python -m examples.benchmarks

simulators: .venv/.core
	scripts/set-up simulators

.venv/pyvenv.cfg:
	scripts/set-up venv

.venv/.core: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.test .venv/.lint .venv/.formal .venv/.bench: .venv/.%: .venv/.core
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
