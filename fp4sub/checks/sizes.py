"""Each row's shared memory, as the compiler lays it out."""

import re

from fp4sub.boards import Target
from fp4sub.boards.gpus import MI355X
from fp4sub.checks import cuda, gfx950_hip
from fp4sub.errors import InputError
from fp4sub.extensions.call import Extension
from fp4sub.extensions.compilers import CompilerError
from fp4sub.kernels import Kernel
from fp4sub.render import Renderer
from fp4sub.sources import Sources
from fp4sub.tables import Table


def shared_bytes(target: Target, table: Table, sources: Sources) -> dict[Kernel, int]:
    """For the CUDA and HIP rows, in their order. Only their types are compiled, which is quick."""
    configs = [config for config in table.configs if config.launcher]
    if not configs:
        return {}
    probe = Extension(cuda=Renderer(target, table, sources).render("kernels/sizes.cu.j2"))
    arch = target.gpu.arch
    try:
        if target.gpu == MI355X:
            build, _ = gfx950_hip.compile_hip(probe, (), arch)
        else:
            build, _ = cuda.compile_cuda(probe, [f"-arch={arch}"], arch)
    except CompilerError:
        raise InputError("the templates do not compile. `fp4sub check` says where.") from None
    names = " ".join(kernel.name for kernel in build.kernels)
    sizes = dict(re.findall(r"shared_bytes<(\d+), (\d+)>", names))
    return {config: int(sizes[str(row)]) for row, config in enumerate(configs)}
