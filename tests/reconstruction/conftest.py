import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """As `reconstruct` has it. On small matrices, further threads only wait for each other."""
    with threadpool_limits(1, "blas"):
        yield
