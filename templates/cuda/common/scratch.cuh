// Device memory that all of a file's rows use in turn. Nothing in it serves a later call.

class Scratch {
 public:
  ~Scratch() {
    if (address_) cudaFree(address_);
  }

  // True if that took new memory.
  bool reserve(size_t bytes) {
    if (bytes <= bytes_) return false;
    void* old = address_;
    address_ = nullptr, bytes_ = 0;
    check(cudaFree(old));
    check(cudaMalloc(&address_, bytes));
    bytes_ = bytes;
    return true;
  }

  void clear() { check(cudaMemsetAsync(address_, 0, bytes_)); }
  void* address() const { return address_; }

 private:
  void* address_ = nullptr;
  size_t bytes_ = 0;
};

constexpr int kMaxDevices = 64;
