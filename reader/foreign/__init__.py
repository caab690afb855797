"""TFRecords that something else wrote."""
