"""Choosing views: the rollout, policies, selector networks and Q-learning."""
