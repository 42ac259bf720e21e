"""Fill the tables by measurement. `tune` and a sweep file run the same modules."""
