"""Files in, arrays and annotations out. Nothing here imports Beam or TensorFlow."""
