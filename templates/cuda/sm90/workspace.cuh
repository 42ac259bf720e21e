// Global memory that a call fills and reads back. Most rows need neither part.

template <class K, bool Needed = (K::share_k > 1)>
struct Crews {
  void plan(const Schedule<K>&) {}
  void prepare_launch(int) {}
};

// Points the arguments at tokens that are already widened.
template <class K>
void widen_beforehand(Arguments<K>& arguments, int device);

template <class K>
struct Workspace : Crews<K> {
  void prepare_launch(Arguments<K>& arguments, int device) {
    Crews<K>::prepare_launch(device);
    if constexpr (K::kWidenedBefore) widen_beforehand(arguments, device);
  }
};
