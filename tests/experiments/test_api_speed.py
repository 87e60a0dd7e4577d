import re

import numpy as np

import configs.api_speed
import jaxtex
from experiments import api_speed
from experiments.benchmarks.api import jobs
from experiments.common import timing


def test_every_public_function_has_a_job():
    timed = {*jobs.FUNCTIONS, *re.findall(r"\w+", " ".join(jobs.model_jobs("af-plus", {})))}
    no_work = {"METHODS", "CodeMap", "FeatureGroup", "InputError", "Model", "Operator"}
    no_work |= {"Segmenter", "GlobalSegmenter"}  # Abstract classes.
    assert set(jaxtex.__all__) - timed == no_work


def test_novelty_is_timed_for_the_method_that_has_it():
    assert "novelty, af-plus" in jobs.model_jobs("af-plus", {})
    assert "novelty, lbp" not in jobs.model_jobs("lbp", {})


def test_a_quick_run_has_times_memory_and_ratios(tmp_path):
    api_speed.main(configs.api_speed.get_config("quick"), tmp_path)
    table = (tmp_path / "speed.md").read_text()
    assert re.search(r"\| iou \| scikit-learn \| [\d.,]+ / [\d.,]+ ms, \d+ MB, [\d.,]+x", table)
    assert "| segment, lbp |" in table
    assert "| jaxtex evaluate |" in table


def test_peak_memory_counts_what_a_block_held_and_freed():
    with timing.PeakMemory() as peak:
        np.ones(10**8, np.uint8).sum()
    assert 0.9e8 < peak.added < 1.5e8
