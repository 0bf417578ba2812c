import time

import pytest


@pytest.fixture
def race(benchmark):
    """Time a call in a group. `report.py` compares those marked as baselines with the rest."""

    def run(group, name, is_baseline, call):
        benchmark.group = group
        benchmark.extra_info.update(name=name, is_baseline=is_baseline)
        time.sleep(0.15)  # the last contestant's threads spin for a while before they sleep
        return benchmark(call)

    return run
