import threading

import numpy as np
import pytest

from sklearn_mrf._parallel import map_images, map_parts, threads_for_parts


def thread_of(part):
    return threading.get_ident()


def test_parts_run_in_the_calling_thread_by_default():
    assert set(map_parts(thread_of, range(8))) == {threading.get_ident()}


def test_a_single_image_gets_all_threads_and_gives_them_back():
    barrier = threading.Barrier(2, timeout=60)

    def meet(item, name):
        return map_parts(lambda part: barrier.wait(), range(2))

    [places] = map_images(meet, ["one"], n_jobs=2)
    assert sorted(places) == [0, 1]
    assert set(map_parts(thread_of, range(8))) == {threading.get_ident()}


def test_parts_of_parts_keep_their_order():
    with threads_for_parts(2):
        table = map_parts(lambda i: map_parts(lambda j: 10 * i + j, range(3)), range(4))
    assert table == [[10 * i + j for j in range(3)] for i in range(4)]


def test_parts_keep_the_error_state_and_raise_to_the_caller():
    with threads_for_parts(2), np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        map_parts(np.log, [1.0, 0.0])
