"""What needs a Python process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(script, **environment):
    command = [sys.executable, "-c", script]
    subprocess.run(command, check=True, cwd=ROOT, env=os.environ | environment, timeout=200)


def test_importing_compiles_nothing_and_needs_no_extra():
    run("""
import gc, sys, numba, sklearn_mrf
kernels = [k for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher]
ours = [k for k in kernels if k.__module__.startswith("sklearn_mrf")]
assert ours and not any(k.signatures for k in ours)
assert not {"dask", "matplotlib"} & set(sys.modules)
""")


def test_no_folder_needs_to_be_writable():
    # File permissions do not stop root, so the refusal is made where numba tests a folder.
    run("""
import tempfile
def refuse(*arguments, **options):
    raise PermissionError
tempfile.TemporaryFile = refuse
import numpy, sklearn_mrf
assert sklearn_mrf.images._image._summarise.stats.cache_path is None
assert sklearn_mrf.GaussianPyramid(2).fit_transform([numpy.ones((4, 4))])[0][1].sum() == 4
""")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_an_endless_fit():
    script = """
import signal, numpy, sklearn_mrf
signal.signal(signal.SIGINT, signal.default_int_handler)
image = numpy.random.default_rng(0).random((300, 300))
model = sklearn_mrf.HMRFSegmenter(2, solver="gibbs", beta=1).fit(image)
print("ready", flush=True)
model.set_params(max_iter=10**9).fit(image)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
