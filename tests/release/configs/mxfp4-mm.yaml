version: 1

# Nothing here has been timed on an MI355X by this project. Each row's `hip:` is a candidate, chosen
# to fill the 256 CUs once with the fewest bytes for each. Try them with `--set kernel=hip`, and
# adopt one by adding `kernel: hip` to its row.
MI355X:
  defaults:
    kernel: triton
    triton: {warps: 4, mfma: 16, block_k: 256, stages: 2, cache_b: cg, cache_c: wt}
    hip: {remap_chiplets: true, group_m: 8, cache_b: default, cache_c: wt}
  shapes: # first match wins
    - when: {m: 4, n: 2880, k: 512}
      note: the record's tile
      triton: {block_m: 8, block_n: 64, stages: 3, waves_per_eu: 2}
      hip: {block_m: 4, block_n: 16, split_k: 2, stages: 1, group_m: 1, cache_b: cg}
    - when: {m: 16, n: 2112, k: 7168}
      note: the record's tile
      triton: {block_m: 8, block_n: 128, block_k: 512, split_k: 7, group_m: 2, remap_chiplets: true}
      hip: {block_m: 6, block_n: 32, split_k: 14, stages: 2, group_m: 3}
    - when: {m: 32, n: 2880, k: 512}
      note: the record's tile
      triton: {block_m: 8, block_n: 64, stages: 3, waves_per_eu: 1, cache_b: default}
      hip: {block_m: 8, block_n: 48, split_k: 2, stages: 1, group_m: 4}
    - when: {m: 64, n: 7168, k: 2048}
      note: the record's tile
      triton: {block_m: 16, block_n: 128, block_k: 512, waves_per_eu: 1}
      hip: {block_m: 16, block_n: 112, split_k: 8, stages: 1, group_m: 4}
    - when: {m: 256, n: 3072, k: 1536}
      note: the record's tile
      triton: {block_m: 16, block_n: 128, waves_per_eu: 2, cache_c: default}
      hip: {block_m: 32, block_n: 96, waves_n: 2, split_k: 6, stages: 1}
    - when: {m: {max: 32}, k: {max: 1024}}
      note: the record's tile for 32×4096×512
      triton: {block_m: 8, block_n: 64, stages: 3, waves_per_eu: 1}
      hip: {block_m: 8, block_n: 64, waves_n: 2, split_k: 2, stages: 2, group_m: 4}
    - when: {m: {max: 32}}
      note: derived; k is split, so that few tiles still fill the CUs
      triton: {block_m: 8, block_n: 128, block_k: 512, split_k: 7, group_m: 2, remap_chiplets: true}
      hip: {block_m: 8, block_n: 32, split_k: 8, stages: 2, group_m: 4}
    - when: {m: {max: 512}}
      note: derived from the record's tile for 256×3072×1536
      triton: {block_m: 16, block_n: 128, waves_per_eu: 2, cache_c: default}
      hip: {block_m: 16, block_n: 128, waves_n: 4, split_k: 2, stages: 2}
    - note: derived; A is quantised once, and operands are shared through L2
      triton:
        quantise: separate
        block_m: 128
        block_n: 128
        group_m: 8
        remap_chiplets: true
        cache_b: default
        cache_c: default
      hip: {block_m: 64, block_n: 256, waves_n: 8, split_k: 1, stages: 2, cache_c: default}

# Each row is the fastest that `fp4sub tune` found, on the shapes that it or its note names.
H100:
  defaults:
    kernel: wgmma
    wgmma: {block_m: 64, step_m: 64, block_n: 128, stages: 4}
    mma: {block_m: 16, block_n: 32, warps: 4}
    triton: {convert: software, block_m: 16, block_n: 64, block_k: 256, stages: 2}
  shapes:
    - when: {m: 4, n: 2880, k: 512}
      note: measured at 3.58 µs on NVIDIA H100 80GB HBM3
      kernel: mma
      mma: {block_m: 8, block_n: 16}
    - when: {m: 16, n: 2112, k: 7168}
      note: measured at 8.93 µs on NVIDIA H100 80GB HBM3
      kernel: mma
      mma: {warps: 8, stages: 2, split_k: 2}
      wgmma: {block_m: 16, step_m: 16, share_k: 8, stages: 8}
    - when: {m: 32, n: 4096, k: 512}
      note: measured at 4.50 µs on NVIDIA H100 80GB HBM3
      kernel: mma
      mma: {stages: 1}
    - when: {m: 32, n: 2880, k: 512}
      note: measured at 4.32 µs on NVIDIA H100 80GB HBM3
      kernel: mma
      mma: {stages: 2, block_n: 48}
    - when: {m: 64, n: 7168, k: 2048}
      note: measured at 10.23 µs on NVIDIA H100 80GB HBM3
      wgmma: {widening_warps: 8, split_k: 2, own_steps: 3, stages: 4, wide_stages: 3, step_m: 16}
    - when: {m: 256, n: 3072, k: 1536}
      note: measured at 10.29 µs on NVIDIA H100 80GB HBM3
      wgmma: {block_n: 192, split_k: 2, own_steps: 3, step_m: 32, widening_warps: 8}
    - when: {m: {max: 8}}
      note: "measured at 7.94 µs on NVIDIA H100 80GB HBM3, the geomean for 2×6144×4096, 4×2048×1024, 8×3072×8192"
      kernel: mma
      mma: {block_m: 8, warps: 8, stages: 2}
      wgmma: {block_m: 8, step_m: 8, share_k: 8, stages: 8}
    - when: {m: {max: 32}}
      note: "measured at 9.21 µs on NVIDIA H100 80GB HBM3, the geomean for 12×3072×6144, 32×7168×2560, 28×2048×1536"
      wgmma: {block_m: 32, step_m: 16, share_k: 8, stages: 6}
      triton: {split_k: 7}
    - when: {m: {max: 128}}
      note: "measured at 13.38 µs on NVIDIA H100 80GB HBM3, the geomean for 48×4096×5120, 96×6144×2048, 120×3584×4096"
      wgmma: {widening_warps: 8, share_k: 8, step_m: 16, block_m: 128, stages: 3, wide_stages: 3, own_steps: 2, batch: 2}
    - when: {m: {max: 512}}
      note: "measured at 25.30 µs on NVIDIA H100 80GB HBM3, the geomean for 208×5120×3072, 400×3584×2048, 512×4096×6144"
      wgmma: {widening_warps: 8, block_m: 128, share_k: 1, stages: 3, own_steps: 2}
      triton: &many {quantise: separate, block_m: 64, group_m: 8}
    - when: {m: {max: 2048}}
      note: "measured at 50.34 µs on NVIDIA H100 80GB HBM3, the geomean for 640×4096×2560, 1280×3584×4096, 1792×3072×4608"
      wgmma: {widening_warps: 4, block_m: 112, stages: 3, cache_b: evict_normal, block_n: 192, step_m: 16, share_k: 8, own_steps: 3}
      triton: *many
    - note: "measured at 260.92 µs on NVIDIA H100 80GB HBM3, the geomean for 2560×5120×5120, 3584×4352×7168"
      wgmma: {widening_warps: 0, block_m: 128, stages: 4, cache_b: evict_normal, block_n: 192, step_m: 32, share_k: 4}
      triton: *many
