"""Recipes, studies and launch configs, installed as `modeling_fsre.recipes`."""
