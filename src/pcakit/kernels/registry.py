"""Which kernel does a task."""

from pcakit.kernels.fused_cross import FusedCross, RoundedCross, WholeCross
from pcakit.kernels.fused_products import DenseProducts, SparseProducts
from pcakit.kernels.reference import Kernel, Sample, Task
from pcakit.kernels.small_integers import ExactSingle, TorchBytes

#: The fastest first.
KERNELS: list[type[Kernel]] = [
    WholeCross,
    RoundedCross,
    FusedCross,
    DenseProducts,
    SparseProducts,
    ExactSingle,
    TorchBytes,
]
#: No kernel gains enough on fewer entries to pay for choosing it.
_LEAST_ENTRIES = 2**16


def kernel_for(task: Task, sample: Sample) -> Kernel:
    if task.shape[0] * task.shape[1] >= _LEAST_ENTRIES:
        for kind in KERNELS:
            if kernel := kind.offered(task, sample):
                return kernel
    return Kernel(task)
