"""The indexes derived from one generation of the catalogue, and their files."""
