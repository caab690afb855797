"""Files that hold many samples as rows: Parquet, TFRecords, IDX and WebDataset shards."""
