"""Boxes and masks, and how they find their pictures."""
