version: 1

# Nothing here has been timed on a B200.
B200: # serves the runner NVIDIA
  defaults: {kernel: gemv, load_bytes: 16, stages: 1, cache_a: evict_first}
  shapes: # first match wins
    - when: {k: {min: 16384}}
      note: the record's for 7168×16384×1
      block_m: 1
      warps: 8
      split_k: 8
      load_bytes: 32
    - when: {k: 7168}
      note: the record's for 4096×7168×8
      block_m: 2
      warps: 7
      split_k: 7
    - note: the record's for 7168×2048×4
      block_m: 8
      warps: 4
      split_k: 1

# Each row is the fastest that `fp4sub tune` found, on the shapes that it or its note names.
H100:
  defaults: {kernel: gemv, warps: 4, stages: 2, cache_a: evict_normal}
  shapes:
    - when: {m: 7168, k: 16384, l: 1}
      note: measured at 25.86 µs on NVIDIA H100 80GB HBM3
      block_m: 3
      warps: 8
      split_k: 8
    - when: {m: 4096, k: 7168, l: 8}
      note: measured at 46.82 µs on NVIDIA H100 80GB HBM3
      block_m: 4
      split_k: 4
    - when: {m: 7168, k: 2048, l: 4}
      note: measured at 14.75 µs on NVIDIA H100 80GB HBM3
      block_m: 4
      warps: 2
      split_k: 2
      cache_a: evict_first
    - when: {k: {max: 1024}}
      note: "measured at 5.84 µs on NVIDIA H100 80GB HBM3, the geomean for 512×512×2, 8192×1024×4"
      block_m: 4
      split_k: 1
      stages: 1
      cache_a: evict_first
    - when: {k: {max: 4096}}
      note: "measured at 7.29 µs on NVIDIA H100 80GB HBM3, the geomean for 256×2048×1, 3072×3072×2, 8192×3584×2"
      block_m: 4
      split_k: 2
      cache_a: evict_first
    - note: "measured at 10.88 µs on NVIDIA H100 80GB HBM3, the geomean for 384×6144×1, 2048×7168×2, 6144×12288×2"
      block_m: 4
      split_k: 8
      warps: 8
      cache_a: evict_first
