version: 1

# Nothing here has been timed on a B200.
B200: # serves the runners B200 and NVIDIA
  defaults: {kernel: tcgen05, swap: false, cta_group: 2, block_m: 256, block_k: 256, gate_lead: 2}
  shapes: # first match wins
    - when: {m: {max: 128}}
      note: derived; swapped, so that few tokens are not padded to 256
      swap: true
      cta_group: 1
      block_m: 64
      block_n: 128
      stages: 4
    - when: {m: {max: 256}}
      note: the record's
      block_n: 64
      stages: 7
    - note: the record's for m = 512
      block_n: 128
      stages: 5

# Each row is the fastest that `fp4sub tune` found, on the shapes that it or its note names.
H100:
  defaults: {kernel: wgmma, block_m: 128, step_m: 128, block_n: 64, stages: 4}
  shapes:
    - when: {m: 256, n: 4096, k: 7168}
      note: measured at 40.67 µs on NVIDIA H100 80GB HBM3
      own_steps: 4
      wide_stages: 4
    - when: {m: 512, n: 4096, k: 7168}
      note: measured at 74.27 µs on NVIDIA H100 80GB HBM3
      own_steps: 4
      block_n: 128
      stages: 3
      share_k: 4
    - when: {m: 256, n: 3072, k: 4096}
      note: measured at 22.65 µs on NVIDIA H100 80GB HBM3
      block_n: 96
      stages: 3
      split_k: 2
      own_steps: 2
      batch: 2
    - when: {m: 512, n: 3072, k: 7168}
      note: measured at 59.35 µs on NVIDIA H100 80GB HBM3
      own_steps: 4
      block_n: 96
    - when: {m: {max: 32}}
      note: "measured at 16.15 µs on NVIDIA H100 80GB HBM3, the geomean for 2×6144×4096, 12×3072×8192, 32×7168×2560"
      block_m: 32
      step_m: 16
      share_k: 8
      stages: 7
      wide_stages: 4
    - when: {m: {max: 256}}
      note: "measured at 21.11 µs on NVIDIA H100 80GB HBM3, the geomean for 56×4096×5120, 112×3584×4096, 208×5120×3072"
      step_m: 112
      share_k: 4
      block_m: 112
      own_steps: 4
      batch: 2
    - when: {m: {max: 2048}}
      note: "measured at 70.90 µs on NVIDIA H100 80GB HBM3, the geomean for 400×3584×4096, 900×4096×2560, 1792×3072×4608"
      block_n: 128
      cache_b: evict_normal
      own_steps: 2
      share_k: 4
    - note: "measured at 466.64 µs on NVIDIA H100 80GB HBM3, the geomean for 2560×5120×5120, 3584×4352×7168"
      block_n: 128
      cache_b: evict_normal
      share_k: 4
