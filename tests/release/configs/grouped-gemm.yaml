version: 1

# Nothing here has been timed on a B200. The rows start from the record's, and depart from it only
# where `fp4sub explain` counts less work on the busiest SM.
B200: # serves the runners B200 and NVIDIA
  defaults: {kernel: tcgen05, swap: true, cta_group: 2, block_n: 256, block_k: 256}
  shapes: # first match wins
    - when: {g: {max: 2}}
      note: the record's
      block_m: 128
      stages: 8
      max_groups: 2
    - when: {g: {max: 8}}
      note: derived; one tile holds all of a group's tokens, so each weight is read once
      <<: &wide {block_m: 256, step_m: 128, stages: 5}
      max_groups: 8
    - note: derived; as many groups as one launch's arguments hold
      <<: *wide
      max_groups: 52

# Each row is the fastest that `fp4sub tune` found, on the shapes that it or its note names.
H100:
  defaults:
    kernel: wgmma
    block_m: 128
    block_n: 256
    stages: 4
    cache_b: evict_normal
    max_groups: 16 # more would add host time to every call
  shapes:
    - when: {g: 8, m: 248, n: 4096, k: 7168}
      note: measured at 100.51 µs on NVIDIA H100 80GB HBM3
      share_k: 4
      max_groups: 8
    - when: {g: 8, m: 196, n: 7168, k: 2048}
      note: measured at 62.49 µs on NVIDIA H100 80GB HBM3
      block_m: 112
      max_groups: 8
    - when: {g: 2, m: 320, n: 3072, k: 4096}
      note: measured at 23.94 µs on NVIDIA H100 80GB HBM3
      block_n: 128
      step_m: 112
      own_steps: 4
      wide_stages: 4
      max_groups: 2
      block_m: 112
      widening_warps: 8
    - when: {g: 2, m: 384, n: 4096, k: 1536}
      note: measured at 13.28 µs on NVIDIA H100 80GB HBM3
      block_n: 128
      step_m: 128
      own_steps: 3
      wide_stages: 3
      max_groups: 2
      cache_b: evict_first
      widening_warps: 8
      batch: 2
    - when: {m: {max: 64}}
      note: "measured at 21.89 µs on NVIDIA H100 80GB HBM3, the geomean for [2,1,3,1,2,1]×3072×5120, [16,32,8,24]×7168×2048, [60,20,45,10,33,52,5,28]×2048×4096"
      block_m: 64
      block_n: 128
      share_k: 4
      stages: 4
      block_k: 256
      cache_b: evict_first
      batch: 2
    - note: "measured at 44.63 µs on NVIDIA H100 80GB HBM3, the geomean for [70,20,110,45,90,30,15,66,81,12,50,39]×2048×2560, [150,260,90,200]×3584×3072, [900,1500,600]×4096×2560"
      step_m: 32
      share_k: 4
      cache_b: evict_first
      batch: 2
