"""Picture decoders, and the steps that make a decoded picture uniform."""
