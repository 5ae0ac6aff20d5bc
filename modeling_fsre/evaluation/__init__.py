"""Episodic and extraction metrics, leaderboard files, significance and plots."""
