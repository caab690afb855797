"""CSV, TSV and JSON Lines tables that list samples."""
