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
      block_n: 128
      share_k: 8
      stages: 6
    - when: {m: 128, n: 7168, k: 16384}
      note: measured at 53.50 µs on NVIDIA H100 80GB HBM3
      stages: 6
      cache_b: evict_first
      step_m: 128
      widening_warps: 8
    - when: {m: 128, n: 4096, k: 7168}
      note: measured at 20.11 µs on NVIDIA H100 80GB HBM3
      stages: 6
      cache_b: evict_first
      step_m: 128
      widening_warps: 8
    - when: {m: 128, n: 7168, k: 2048}
      note: measured at 12.73 µs on NVIDIA H100 80GB HBM3
      stages: 6
      split_k: 2
      cache_b: evict_first
      step_m: 128
      widening_warps: 8
      share_k: 1
    - when: {m: {max: 256}}
      block_n: 128
      widening_warps: 8
      stages: 6
    - {block_n: 256, stages: 5}
