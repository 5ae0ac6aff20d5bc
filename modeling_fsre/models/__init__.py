"""Everything that ships inside a checkpoint: flat siblings that need only torch and transformers."""
