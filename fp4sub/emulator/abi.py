"""The structures of runtime/device.h and runtime/tensor_map.h, for ctypes."""

import ctypes
from ctypes import c_bool, c_char_p, c_double, c_int, c_uint8, c_uint32, c_uint64, c_void_p

Dim3 = c_uint32 * 3


class Work(ctypes.Structure):
    _fields_ = (("bytes_loaded", c_uint64), ("mma_flops", c_uint64))


class LaunchRecord(ctypes.Structure):
    _fields_ = (
        ("kernel", c_int),
        ("grid", Dim3),
        ("block", Dim3),
        ("cluster", Dim3),
        ("dynamic_shared_bytes", c_uint32),
        ("total", Work),
        ("busiest_sm", Work),
        ("first_block", Work),
    )


class TensorMap(ctypes.Structure):
    MARK = 0x70616D74

    _fields_ = (
        ("address", c_uint64),
        ("mark", c_uint32),
        ("rank", c_uint32),
        ("element_bits", c_uint32),
        ("swizzle_span", c_uint32),
        ("data_type", c_uint32),
        ("is_emulated", c_uint32),
        ("sizes_less_one", c_uint32 * 5),
        ("box", c_uint32 * 5),
        ("strides", c_uint64 * 5),
        ("steps", c_uint8 * 16),
    )


Lookup = ctypes.CFUNCTYPE(c_void_p, c_int, c_char_p)
Report = ctypes.CFUNCTYPE(None, c_char_p, c_char_p, c_int, c_int, ctypes.POINTER(Dim3), c_int)
Launched = ctypes.CFUNCTYPE(None, ctypes.POINTER(LaunchRecord))
ListBlocks = ctypes.CFUNCTYPE(c_void_p)


class Host(ctypes.Structure):
    _fields_ = (
        ("translate", Lookup),
        ("locate", Lookup),
        ("report", Report),
        ("launched", Launched),
        ("list_host_blocks", ListBlocks),
        ("loading_module", c_int),
        ("schedule", c_int),
        ("seed", c_uint64),
        ("seconds_per_launch", c_double),
        ("allocates_garbage", c_bool),
        ("has_faulted", c_bool),
        ("last_error", c_int),
    )
