version: 1

# Nothing here has been timed on a B200. The ranked rows keep the record's tokens and splits, but
# pair its CTAs, so that each loads half of the tokens.
B200: # serves the runner NVIDIA
  defaults: {kernel: tcgen05, swap: true, cta_group: 2, block_n: 256, block_k: 256}
  shapes: # first match wins
    - when: {m: {min: 65, max: 128}, n: {max: 8192}, k: {min: 8192}}
      note: derived from the record's for 128×7168×16384
      block_m: 128
      split_k: 2
      stages: 6
    - when: {m: {max: 128}, n: {max: 4096}, k: {min: 4096}}
      note: derived from the record's for 128×4096×7168
      block_m: 64
      split_k: 2
      stages: 8
    - when: {m: {max: 128}, n: {max: 9216}}
      note: derived from the record's for 128×7168×2048
      block_m: 64
      stages: 8
    - note: derived; the widest MMA, which loads the least for its work
      block_m: 256
      step_m: 128
      stages: 5

# Each row is the fastest that `fp4sub tune` found, on the shapes that it or its note names.
H100:
  defaults: {kernel: wgmma, block_m: 128, step_m: 128, block_n: 128, stages: 5}
  shapes:
    - when: {m: 128, n: 7168, k: 16384}
      note: measured at 43.58 µs on NVIDIA H100 80GB HBM3
      own_steps: 4
      share_k: 4
      stages: 5
      wide_stages: 4
    - when: {m: 128, n: 4096, k: 7168}
      note: measured at 18.12 µs on NVIDIA H100 80GB HBM3
      block_m: 64
      step_m: 64
      block_k: 256
      own_steps: 3
      stages: 3
      split_k: 2
    - when: {m: 128, n: 7168, k: 2048}
      note: measured at 11.86 µs on NVIDIA H100 80GB HBM3
      block_m: 64
      step_m: 64
      block_k: 256
      own_steps: 3
      stages: 3
    - when: {m: {max: 32}}
      note: "measured at 11.01 µs on NVIDIA H100 80GB HBM3, the geomean for 2×6144×4096, 12×3072×8192, 32×7168×2560"
      block_m: 32
      step_m: 16
      share_k: 8
      stages: 8
    - when: {m: {max: 256}}
      note: "measured at 14.72 µs on NVIDIA H100 80GB HBM3, the geomean for 56×4096×5120, 112×3584×4096, 208×5120×3072"
      step_m: 56
      share_k: 4
      block_m: 112
      stages: 4
      own_steps: 4
    - when: {m: {max: 2048}}
      note: "measured at 39.36 µs on NVIDIA H100 80GB HBM3, the geomean for 400×3584×4096, 900×4096×2560, 1792×3072×4608"
      block_n: 192
      stages: 4
      cache_b: evict_normal
      own_steps: 3
      share_k: 8
      block_m: 112
      step_m: 112
      batch: 2
    - note: "measured at 226.40 µs on NVIDIA H100 80GB HBM3, the geomean for 2560×5120×5120, 3584×4352×7168"
      block_n: 256
      cache_b: evict_normal
      share_k: 8
      stages: 4
