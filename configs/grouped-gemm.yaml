version: 1

B200: # serves the runners B200 and NVIDIA
  defaults: {kernel: tcgen05, swap: true, cta_group: 2, block_n: 256, block_k: 256, max_groups: 8}
  shapes: # first match wins
    - when: {g: {max: 2}}
      note: derived; few strips, so tiles of 128 tokens spread them over the SMs
      block_m: 128
      stages: 8
      max_groups: 2
    - when: {g: {max: 8}}
      note: derived; one tile holds all of a group's tokens, so each weight is read once
      block_m: 256
      stages: 5
    - note: derived
      block_m: 256
      stages: 5
      max_groups: 52

H100:
  defaults: {kernel: wgmma, block_m: 128, block_n: 256, stages: 5, max_groups: 8}
  shapes:
    - when: {g: {max: 8}}
    - max_groups: 52
