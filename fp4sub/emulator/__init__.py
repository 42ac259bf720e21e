"""Runs CUDA code for the B200 on the CPU. docs/emulator.md says how, and how far to trust it."""
