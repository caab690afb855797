"""What a dataset holds, as a table and as statistics. Nothing here imports TensorFlow."""
