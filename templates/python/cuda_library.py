def _build(rows):
    """Compile the source, and return the launcher of each row."""
    path = load_inline(
        f"fp4sub_{hashlib.sha256(CUDA_SOURCE.encode()).hexdigest()[:16]}",
        cpp_sources="",
        cuda_sources=CUDA_SOURCE,
        extra_cuda_cflags=CUDA_FLAGS,
        no_implicit_headers=True,
        is_python_module=False,
    )
    library = ctypes.CDLL(path)
    launchers = [library[f"launch_row{row}"] for row in range(rows)]
    for launcher in launchers:
        launcher.argtypes = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int, ctypes.c_int]
        launcher.restype = ctypes.c_char_p
    return launchers
