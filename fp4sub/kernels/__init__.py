"""Each kernel's parameters, limits and derived sizes."""

from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.hip_gemm import HipGemm
from fp4sub.kernels.kernel import Kernel
from fp4sub.kernels.mma import Mma
from fp4sub.kernels.tcgen05 import Tcgen05
from fp4sub.kernels.triton_gemm import TritonGemm
from fp4sub.kernels.wgmma import Wgmma

__all__ = ["KERNELS", "Kernel"]

KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (Tcgen05, Wgmma, Gemv, Mma, TritonGemm, HipGemm)
}
