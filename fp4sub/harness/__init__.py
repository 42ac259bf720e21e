"""Inputs, references, testing and timing. Only the worker process imports torch."""
