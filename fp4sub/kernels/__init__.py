"""Each kernel's parameters, limits and derived sizes."""

import functools

from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.hip_gemm import HipGemm
from fp4sub.kernels.kernel import Kernel, Own, OwnKeys
from fp4sub.kernels.mma import Mma
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.kernels.wgmma import Wgmma

__all__ = ["KERNELS", "Kernel", "kernel_class"]

KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (Tcgen05, Wgmma, Gemv, Mma, TritonGemm, HipGemm, Own)
}


@functools.cache  # so that rows with equal keys are of one class, and compare equal
def kernel_class(name: str, keys: OwnKeys) -> type[Kernel]:
    if keys == OwnKeys():
        return KERNELS[name]
    from fp4sub.kernels.own import with_keys  # its sandbox is slow to import

    return with_keys(KERNELS[name], keys)
