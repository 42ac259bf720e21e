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

# Written by `fp4sub tune`. Rows for ranges are tuned in place, on benchmarks/ranges.txt.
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
      share_k: 4
      max_groups: 8
    - when: {g: 8, m: 196, n: 7168, k: 2048}
      block_m: 112
      max_groups: 8
    - when: {g: 2, m: 320, n: 3072, k: 4096}
      block_n: 128
      step_m: 128
      own_steps: 4
      wide_stages: 4
      max_groups: 2
    - when: {g: 2, m: 384, n: 4096, k: 1536}
      block_n: 128
      step_m: 128
      own_steps: 3
      wide_stages: 4
      max_groups: 2
    - when: {m: {max: 64}}
      block_m: 64
      block_n: 128
      share_k: 4
      stages: 6
    - step_m: 32
      share_k: 4
