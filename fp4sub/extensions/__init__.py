"""What torch's `load_inline` builds, for `check` and the emulators. Nothing here imports torch."""
