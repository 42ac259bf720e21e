"""Runs MI355X code on the CPU: Triton in its interpreter, and HIP on a model of 64 lanes."""
