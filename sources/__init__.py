"""Names in, samples out: folders, tables and annotations."""
