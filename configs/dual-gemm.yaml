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

# Written by `fp4sub tune`. Rows for ranges are tuned in place, on benchmarks/ranges.txt.
H100:
  defaults: {kernel: wgmma, block_m: 128, step_m: 128, block_n: 64, stages: 4}
  shapes:
    - when: {m: 256, n: 4096, k: 7168}
      own_steps: 4
      wide_stages: 4
    - when: {m: 512, n: 4096, k: 7168}
      own_steps: 4
      block_n: 128
    - when: {m: 256, n: 3072, k: 4096}
      block_n: 96
      stages: 3
      split_k: 2
      own_steps: 3
    - when: {m: 512, n: 3072, k: 7168}
      own_steps: 4
      block_n: 96
    - when: {m: {max: 32}}
      block_m: 32
      step_m: 16
      share_k: 4
      stages: 8
    - when: {m: {max: 256}}
      step_m: 32
      share_k: 4
    - widening_warps: 0
      block_n: 128
      step_m: 64
      cache_b: evict_normal
