"""Picture decoders."""
