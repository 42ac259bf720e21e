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

# Rows for one shape come from `fp4sub tune`. Those for ranges were chosen among a few, on an H100.
H100:
  defaults:
    kernel: wgmma
    block_m: 128
    block_n: 128
    step_m: 32
    share_k: 4
    batch: 4
    cache_b: evict_normal
  shapes:
    - when: {m: {max: 32}}
      block_m: 32
      block_n: 64
      stages: 6
    - when: {m: {max: 128}}
      block_n: 64
      widening_warps: 8
      stages: 6
    - when: {m: 256, n: 4096, k: 7168}
      note: measured at 45.58 µs on NVIDIA H100 80GB HBM3
      stages: 3
      split_k: 2
      cache_b: evict_first
      share_k: 1
    - when: {m: 512, n: 4096, k: 7168}
      note: measured at 79.70 µs on NVIDIA H100 80GB HBM3
      stages: 5
      cache_b: evict_first
      share_k: 1
    - when: {m: 256, n: 3072, k: 4096}
      note: measured at 24.98 µs on NVIDIA H100 80GB HBM3
      block_n: 96
      stages: 3
      split_k: 2
      step_m: 128
      wide_stages: 3
      share_k: 1
    - when: {m: 512, n: 3072, k: 7168}
      note: measured at 66.01 µs on NVIDIA H100 80GB HBM3
      block_n: 96
      stages: 3
      step_m: 128
      wide_stages: 3
      share_k: 1
    - {block_n: 128, stages: 5}
