// Global memory that a call fills and reads back. Most rows need neither part.

template <class K, bool Needed = (K::share_k > 1)>
struct Crews {
  void plan(const Schedule<K>&) {}
  void prepare_launch(int) {}
};

template <class K, bool Before = K::kWidenedBefore, bool Meanwhile = K::kWidenedMeanwhile>
struct WideCopy {
  void plan() {}
  void prepare_launch(Arguments<K>&, int) {}
};

template <class K>
struct Workspace : Crews<K> {
  WideCopy<K> wide_copy;

  void plan(const Schedule<K>& schedule) { Crews<K>::plan(schedule), wide_copy.plan(); }

  void prepare_launch(Arguments<K>& arguments, int device) {
    Crews<K>::prepare_launch(device), wide_copy.prepare_launch(arguments, device);
  }
};
