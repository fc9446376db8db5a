import numpy  # noqa: F401  (it loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from outfold.ensembles.threads import all_cores


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def test_blas_has_one_thread_until_the_last_pool_closes_in_any_order():
    with threadpool_limits(2, "blas"):
        first, second = all_cores(), all_cores()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
