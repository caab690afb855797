"""Fitting and applying tensorflow-transform. Importing these loads TensorFlow."""
