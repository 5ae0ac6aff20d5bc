"""Loading and publishing checkpoints, their cards, the endpoint handler and the demo page."""
