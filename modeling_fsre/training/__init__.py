"""Recipes, the Accelerate loop and its checkpoints."""
