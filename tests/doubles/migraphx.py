"""The routing suite, with a stand-in for MIGraphX that works on a stream of its own."""

import os

import numpy as np

from gfxmatrix.suites.gemm import routing
from gfxmatrix.suites.gemm.problems import gemm_of
from tests.doubles.acts import fill_on_another_stream


class Product:
    """Its int8 product has one element, so a kernel that stores one number can give it."""

    def __init__(self, gpu, dtype, a, b):
        self._gpu, self._inputs = gpu, []
        a.write = b.write = self._inputs.append  # reading them back would synchronise

    def compile(self):
        pass

    def route(self):
        return routing.Route(os.environ["ROUTE"], "int8")

    def run(self, out):
        a, b = self._inputs
        fill_on_another_stream(self._gpu, out, int((a.astype(np.int32) @ b).item()), 1)

    def close(self):
        pass


def test_routing(case, gpu):
    routing.Product = Product
    if case.params["waits"] == "never":  # as if the suite had forgotten to
        gpu.synchronize = lambda: None
    try:
        routing.run_routing(gpu, gemm_of(case))
    finally:
        vars(gpu).pop("synchronize", None)
