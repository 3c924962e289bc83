"""Proofs of the bus logic, with Yosys, SymbiYosys and Boolector. Run them with `python -m formal`."""
