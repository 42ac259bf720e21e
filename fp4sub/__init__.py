"""Render, check and test single-file submissions for GPU MODE's FP4 leaderboards."""
