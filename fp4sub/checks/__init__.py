"""Whether the server will take a file, and whether it compiles for its GPU."""
