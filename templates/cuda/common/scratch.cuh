// Device memory that all the rows use in turn. It holds nothing from one call to the next.

static void* scratch(size_t bytes, int device) {
  static thread_local struct Block {
    void* address;
    size_t bytes;
    ~Block() {
      if (address) cudaFree(address);
    }
  } blocks[64];
  Block& block = blocks[device];
  if (block.bytes < bytes) {
    void* old = block.address;
    block.address = nullptr, block.bytes = 0;
    check(cudaFree(old));
    check(cudaMalloc(&block.address, bytes));
    block.bytes = bytes;
  }
  return block.address;
}
