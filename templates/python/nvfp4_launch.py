def _require(condition, message):
    if not condition:
        raise ValueError(message)


# A layout is a tensor's name, dtype, shape and strides.
def _matrix(name, dtype, rows, columns, l):
    return name, dtype, (rows, columns, l), (columns, 1, rows * columns)


def _codes(name, rows, k, l):
    return _matrix(name, torch.float4_e2m1fn_x2, rows, k // 2, l)


def _output(name, m, n, l):
    return _matrix(name, torch.float16, m, n, l)


def _blocked_scales(name, rows, k, l):
    blocks, atoms = -(-rows // 128), k // 64
    strides = (16, 4, 512 * atoms, 1, 512, 512 * atoms * blocks)
    return name, torch.float8_e4m3fn, (32, 4, blocks, 4, atoms, l), strides


def _check_layout(tensor, device, name, dtype, shape, strides):
    if not tensor.is_cuda or tensor.get_device() != device:
        raise ValueError(f"{name} must be on the same GPU as the rest, not on {tensor.device}")
    if tensor.dtype != dtype:
        raise ValueError(f"{name} must have the dtype {dtype}, not {tensor.dtype}")
    if tensor.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {tuple(tensor.shape)}")
    if tensor.stride() != strides and tensor.numel() > 0:
        # The stride of a dimension of size 1 means nothing.
        for size, given, wanted in zip(shape, tensor.stride(), strides, strict=True):
            if size > 1 and given != wanted:
                raise ValueError(f"{name} must have the strides {strides}, not {tensor.stride()}")


class _Launch:
    """Everything about a call that follows from its sizes alone."""

    def __init__(self, row, sizes, count, layouts):
        self.launch = _prepare(row, sizes, count)
        self.layouts = layouts
        self.pack_addresses = struct.Struct(f"{len(layouts)}P").pack
        self.accepted = None, None

    def __call__(self, tensors):
        # torch's guard compares dtypes, devices, shapes and strides with those last accepted, in
        # a fifth of the time that Python takes. It looks at no address and no contents.
        guard, device = self.accepted
        if guard is None or not guard.check(*tensors):
            device = tensors[0].get_device()
            for tensor, layout in zip(tensors, self.layouts, strict=True):
                _check_layout(tensor, device, *layout)
            guard = TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)
            self.accepted = guard, device
        self.launch(self.pack_addresses(*map(torch.Tensor.data_ptr, tensors)), device)
