"""Experiments and benchmarks: `python -m experiments.NAME --config=configs/X.py --workdir=DIR`."""
