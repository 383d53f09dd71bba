"""A machine with AMD GPUs: a made-up KFD tree, and a runtime that answers for them."""

import os
from pathlib import Path

from gfxmatrix.harness.rocm.installation import Installation
from gfxmatrix.harness.virtual.environment import device_variables
from gfxmatrix.matrix.targets import known_targets
from tests import doubles


class Host:
    def __init__(self, root, processors, runtime=True):
        self.root = root
        self.env = {"HOST": str(root), "GFXMATRIX_SYSROOT": str(root), "ROCM_PATH": str(root)}
        (root / "dev/dri").mkdir(parents=True)
        (root / "dev/kfd").touch()
        self._node(0, simd_count=0, gfx_target_version=0)
        for index, processor in enumerate(processors):
            target = known_targets()[processor]
            self.add(index, target.kfd_version, target.wave_size)
            if runtime:
                virtual = self.pose(index, target)
        if runtime:
            link = [virtual, f"-rpath={Path(virtual).parent}"]
            doubles.build("host_runtime.c", root / "lib/libamdhip64.so", link)

    def add(self, index, version, wave_size):
        self._node(
            index + 1,
            simd_count=1024,
            gfx_target_version=version,
            unique_id=0xA0 + index,
            drm_render_minor=128 + index,
            wave_front_size=wave_size,
            lds_size_in_kb=64,
        )
        (self.root / f"dev/dri/renderD{128 + index}").touch()

    def pose(self, index, target):
        """What the runtime says of a GPU, which need not be what the driver says."""
        variables = device_variables(target, target.name, Installation(()), Path(os.devnull))
        self.folder(index).mkdir(exist_ok=True)
        runtime = variables.pop("TRITON_LIBHIP_PATH")
        del variables["GFXMATRIX_JOURNAL"]  # a real GPU keeps none
        lines = (f"{name}={value}\n" for name, value in variables.items())
        (self.folder(index) / "device").write_text("".join(lines))
        return runtime

    def make(self, index, state):
        (self.folder(index) / state).touch()

    def folder(self, index):
        return self.root / f"GPU-{0xA0 + index:016x}"

    def identity(self, index):
        return f"{self.folder(index).name}-renderD{128 + index}"

    def _node(self, number, **facts):
        node = self.root / f"sys/class/kfd/kfd/topology/nodes/{number}"
        node.mkdir(parents=True)
        (node / "properties").write_text("".join(f"{k} {v}\n" for k, v in facts.items()))
