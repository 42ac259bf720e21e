import pytest
from hypothesis import HealthCheck, settings

from fp4sub.boards.gpus import H100
from fp4sub.toolchain import local_gpu

# The same examples on every run, however busy the machine is.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and local_gpu() != H100:
        pytest.skip("needs an H100")
