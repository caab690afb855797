"""Proposes a recipe from a look at the source. Whatever it finds, a user can state."""
