_STATE_HEADER_BYTES = 512
_WORKSPACES = {}  # by device and stream


def _workspace_bytes(row, extents, count):
    sizes = (ctypes.c_size_t * 2)()
    if query := getattr(_LIBRARY, f"workspace_bytes_row{row}", None):
        query(extents, count, sizes)
    return sizes


def _workspace(device, stream, state_bytes, scratch_bytes):
    """A stream's launches share one. In a graph, which may run on any stream, each has its own."""
    workspaces = {} if torch.cuda.is_current_stream_capturing() else _WORKSPACES
    state, scratch = workspaces.get((device, stream), (None, None))
    if state is None or state.nbytes < state_bytes:
        state = torch.empty(state_bytes, dtype=torch.uint8, device=device)
        state[:_STATE_HEADER_BYTES].zero_()
    if scratch is None or scratch.nbytes < scratch_bytes:
        scratch = torch.empty(scratch_bytes, dtype=torch.uint8, device=device)
    workspaces[device, stream] = state, scratch
    return state, scratch
