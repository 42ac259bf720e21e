version: 1

B200:
  defaults: {kernel: tcgen05, swap: true, cta_group: 1, block_n: 128, block_k: 256}
  shapes: # first match wins
    - when: {m: {max: 128}, k: {min: 8192}}
      block_m: 128
      split_k: 2
      stages: 5
    - {cta_group: 2, block_m: 256, block_n: 256, stages: 5}

H100:
  defaults: {kernel: wgmma, block_m: 128, block_n: 256, stages: 5}
  shapes:
    - {}
