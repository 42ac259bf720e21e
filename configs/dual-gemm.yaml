version: 1

B200:
  defaults: {kernel: tcgen05, swap: false, cta_group: 2, block_m: 256, block_k: 256, gate_lead: 2}
  shapes: # first match wins
    - when: {m: {max: 256}}
      block_n: 64
      stages: 7
    - {block_n: 128, stages: 6, scale_stages: 5}

H100:
  defaults: {kernel: wgmma, block_m: 128, block_n: 128, stages: 5}
  shapes:
    - {}
