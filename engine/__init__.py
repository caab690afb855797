"""The conversion as plain functions. `transforms` wires them into a Beam graph."""
