#!POPCORN leaderboard nvfp4_gemm
#!POPCORN gpu NVIDIA
import torch


def custom_kernel(data):
    a, b, *_, c = data
    return torch.mm(a, b.T, out=c)


# second
