"""A sweep carries its rows, so it reads no YAML."""

load_table = parse_settings = None
