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

# Rows for one shape come from `fp4sub tune`. Those for ranges were chosen among a few, on an H100.
H100:
  defaults: {kernel: wgmma, share_k: 4, batch: 4, cache_b: evict_normal, max_groups: 52}
  shapes:
    - when: {m: {max: 64}}
      block_m: 64
      block_n: 128
      stages: 6
    - {block_m: 128, block_n: 256, stages: 5}
