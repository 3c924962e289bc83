# Every target sets up what it needs: .venv for Python, and .tools for programs that are not on PATH.
RUN := scripts/with-tools
WORKERS ?= 2

.PHONY: demo test test-newest soc bitstream lint fuzz-arrays formal formal-quick bench bench-dram bench-suites bench-maths rivals simulators

demo: simulators
	$(RUN) python examples/vadd.py
	$(RUN) python examples/zero_copy.py

test: simulators .venv/.test
	scripts/set-up test-tools
	$(RUN) pytest -n $(WORKERS) --dist loadgroup $(PYTEST_ARGS)

# What depends on Python's own syntax, bytecode and frames, on the newest Python that ipgen supports.
NEWEST_TESTS := tests/python_versions tests/frontend/test_sources.py tests/frontend/test_diagnostics.py \
	tests/runtime/test_captures.py tests/runtime/test_pipes.py tests/runtime/test_shared_memory.py \
	tests/runtime/test_work_groups.py

test-newest: simulators .venv/.newest
	$(RUN) .venv/newest/bin/python -m pytest $(NEWEST_TESTS) $(PYTEST_ARGS)
	$(RUN) python -m tests.python_versions.same_verilog .venv/newest/bin/python

# The example SoC with its firmware, and then the tests that need LiteX.
soc: simulators .venv/.soc
	scripts/set-up soc-tools
	$(RUN) python -m soc
	$(RUN) pytest soc/tests -n $(WORKERS) --dist loadgroup $(PYTEST_ARGS)

bitstream: .venv/.soc
	$(RUN) ipgen bitstream soc/kernels.py:vadd

lint: .venv/.lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) pyright

fuzz-arrays: simulators .venv/.test
	$(RUN) python -m tests.fuzz --family arrays --seeds 0:20000 --journal build/fuzz/arrays
	$(RUN) python -m tests.fuzz --family arrays --seeds 20000:21000 --journal build/fuzz/arrays_rtl --rtl

formal: .venv/.formal
	$(RUN) python -m formal

formal-quick: .venv/.formal
	$(RUN) python -m formal --quick

bench: simulators rivals .venv/.bench
	$(RUN) python -m benchmarks $(BENCH_ARGS)

bench-dram: simulators .venv/.soc
	$(RUN) python -m benchmarks.dram $(BENCH_ARGS)

bench-suites: simulators
	$(RUN) python -m benchmarks.suites $(BENCH_ARGS)

bench-maths: rivals .venv/.bench
	$(RUN) python -m benchmarks.maths $(BENCH_ARGS)

rivals: .venv/.rivals

simulators: .venv/.core
	scripts/set-up simulators

.venv/pyvenv.cfg:
	scripts/set-up venv

.venv/.core: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.newest: pyproject.toml | .venv/pyvenv.cfg
	scripts/set-up newest
	.venv/newest/bin/python -m pip install --quiet --disable-pip-version-check --editable . 'pytest>=8,<10'
	touch $@

.venv/.rivals: .venv/.newest
	.venv/newest/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[rivals]'
	touch $@

.venv/.test .venv/.soc .venv/.lint .venv/.formal .venv/.bench: .venv/.%: .venv/.core
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
